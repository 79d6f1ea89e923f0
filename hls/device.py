"""The device that generated projects are set up for: the PYNQ's, at its driver's clock."""

PART = "xc7z020clg400-1"
CLOCK_MHZ = 50
