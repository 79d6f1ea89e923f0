"""What the host and the board agree on. The gateware, the driver and the docs follow it."""

from enum import IntEnum
from typing import NamedTuple

# Serial commands. Their low two bits differ, and no single flipped bit turns one into another.
WINDOW, LOAD, IDENTIFY = 0x80, 0xD5, 0xAA

AXI_BASE = 0x4000_0000
AXI_SPAN = 0x1000
AXI_CLOCK_MHZ = 50
FIFO_DEPTH = 512


class Register(NamedTuple):
    offset: int
    access: str
    meaning: str


REGISTERS = {
    "BUILD": Register(0x00, "read", "Identity of the design: its shape, lanes and revision"),
    "MODEL": Register(0x04, "read", "The first 32 bits of the loaded model's hash"),
    "STATUS": Register(
        0x08,
        "read",
        "Bit 0: a whole model is loaded. Bit 1: no input waits. Bits 16-31: free input slots",
    ),
    "RESET": Register(
        0x0C, "write", "Empties the FIFOs, the core and the counters; keeps the model"
    ),
    "READING": Register(0x10, "write", "Queues a reading, as a signed count"),
    "MISSING": Register(0x14, "write", "Queues a missing reading"),
    "IMAGE": Register(0x18, "write", "Queues a byte of a model's image. Bit 8: it is the first"),
    "REPLY": Register(
        0x1C, "read", "Takes a reply byte. Bit 8: it is the last. Bit 9: there was one"
    ),
    "READINGS": Register(0x20, "read", "Readings that the core has taken"),
    "FRAMES": Register(0x24, "read", "Replies that the core has finished"),
    "DROPPED": Register(0x28, "read", "Writes lost to a full input FIFO"),
    "MODE": Register(
        0x2C, "write", "Queues, before a window: the bound of its frame. Bit 31: with its total"
    ),
}


class Bit(IntEnum):
    LOADED = 1 << 0
    DRAINED = 1 << 1
    FIRST = 1 << 8
    LAST = 1 << 8
    VALID = 1 << 9
