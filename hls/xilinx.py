"""What the projects for Xilinx's tools share: the PYNQ's part and clock, and their templates."""

import string

PART = "xc7z020clg400-1"
CLOCK_PERIOD_NS = "14"


class TclTemplate(string.Template):
    """Its placeholders start with @, since Tcl has its own use for the dollar sign."""

    delimiter = "@"
