"""1BitSquared iCEBreaker: an iCE40 UP5K behind an FT2232H."""

from meterpress.boards.board import Board
from meterpress.boards.bus.serial_top import Uart
from meterpress.boards.toolchains.families import ICE40

BOARDS = [
    Board(
        name="icebreaker",
        bus=Uart(2_000_000),
        toolchain=ICE40,
        device=("--up5k", "--package", "sg48"),
        pins={"clk": "35", "rx": "6", "tx": "9"},
        clock_hz=12_000_000,
        program="iceprog",
        capacity=(5280, 30),
        lanes=2,
    )
]
