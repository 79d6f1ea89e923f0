"""What the host and the board agree on. The gateware, the driver and the docs follow it."""

from enum import IntEnum
from typing import NamedTuple

# Serial commands. Their low two bits differ, and no single flipped bit turns one into another.
WINDOW, LOAD, IDENTIFY = 0x80, 0xD5, 0xAA

AXI_BASE = 0x4000_0000
AXI_SPAN = 0x1000
# The Zynq divides 1,000 MHz by a whole number. This is the fastest such clock under 75 MHz.
AXI_CLOCK_MHZ = 1000 / 14
FIFO_DEPTH = 512

# The DMA moves aligned blocks, each one burst of 16 beats, so no burst crosses a 4 KB boundary.
BEAT_BYTES = 8
BLOCK_BYTES = 16 * BEAT_BYTES
# A source block has two 32-bit words before its counts: their number, and their missing flags.
BLOCK_READINGS = BLOCK_BYTES // 4 - 2
# A target beat has these bytes of a reply, and then a byte with their number if they end it.
BEAT_PAYLOAD = BEAT_BYTES - 1


class Register(NamedTuple):
    offset: int
    access: str
    meaning: str


REGISTERS = {
    "BUILD": Register(0x00, "read", "Identity of the design: its shape, options and revision"),
    "MODEL": Register(0x04, "read", "The first 32 bits of the loaded model's hash"),
    "STATUS": Register(
        0x08,
        "read",
        "Bit 0: a whole model is loaded. Bit 1: no input waits. Bits 16-31: free input slots",
    ),
    "RESET": Register(
        0x0C, "write", "Stops a run. Empties the FIFOs, the core and the counters; keeps the model"
    ),
    "READING": Register(0x10, "write", "Queues a reading, as a signed count"),
    "MISSING": Register(0x14, "write", "Queues a missing reading"),
    "IMAGE": Register(0x18, "write", "Queues a byte of a model's image. Bit 8: it is the first"),
    "REPLY": Register(
        0x1C, "read", "Takes a reply byte. Bit 8: it is the last. Bit 9: there was one"
    ),
    "READINGS": Register(0x20, "read", "Readings that the core has taken"),
    "FRAMES": Register(0x24, "read", "Replies that the core has finished"),
    "DROPPED": Register(0x28, "read", "Writes lost to a full input FIFO, or to a run"),
    "MODE": Register(
        0x2C, "write", "Queues, before a window: the bound of its frame. Bit 31: with its total"
    ),
    "SOURCE": Register(0x30, "write", "The address of a run's first block of readings"),
    "SOURCE_END": Register(0x34, "write", "The address just after its last one"),
    "TARGET": Register(0x38, "both", "The address for a run's replies. It advances as they go out"),
    "TARGET_END": Register(0x3C, "write", "The address just after the room for them"),
    "RUN_MODE": Register(0x40, "write", "A mode word for every window of a run, as in `MODE`"),
    "START": Register(0x44, "write", "Starts a run. Bit 0: with `RUN_MODE`"),
    "RUN": Register(0x48, "read", "Bit 0: a run is in progress. Bits 1-6: its faults"),
    "CYCLES": Register(0x4C, "read", "Cycles that the last run took, modulo 2^32"),
}

# In the order of their bits in RUN.
FAULTS = {
    "REFUSED": "an address is missing, zero or unaligned, or a buffer is empty",
    "NO_MODEL": "the board holds no whole model",
    "READ_ERROR": "the memory answered a read with an error",
    "WRITE_ERROR": "the memory answered a write with an error",
    "FULL": "the replies do not fit their buffer",
    "STOPPED": "the board was reset",
}


class Bit(IntEnum):
    LOADED = 1 << 0
    BUSY = 1 << 0
    DRAINED = 1 << 1
    FIRST = 1 << 8
    LAST = 1 << 8
    VALID = 1 << 9
