"""Templates of projects that hold Tcl, which has its own use for the dollar sign."""

import string


class AtTemplate(string.Template):
    delimiter = "@"
