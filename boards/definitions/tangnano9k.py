"""Sipeed Tang Nano 9K: a Gowin GW1NR-9 behind a BL702."""

from meterpress.boards.board import Board
from meterpress.boards.bus.serial_top import Uart
from meterpress.boards.toolchains.families import GOWIN

BOARDS = [
    Board(
        name="tangnano9k",
        bus=Uart(115_200),
        toolchain=GOWIN,
        device=("--device", "GW1NR-LV9QN88PC6/I5", "--vopt", "family=GW1N-9C"),
        pins={"clk": "52", "rx": "18", "tx": "17"},
        clock_hz=27_000_000,
        program="openFPGALoader -b tangnano9k",
        program_flash="openFPGALoader -b tangnano9k -f",
        capacity=(8640, 26),
        pack_options=("-d", "GW1N-9C"),
    )
]
