"""Radiona ULX3S: an ECP5 behind an FT231X. A bitstream fits one size; `ulx3s` is the 85F."""

from meterpress.boards.board import Board
from meterpress.boards.bus.serial_top import Uart
from meterpress.boards.toolchains.families import ECP5

_CAPACITIES = {12: (24288, 56), 25: (24288, 56), 45: (43848, 108), 85: (83640, 208)}
BOARDS = [
    Board(
        name="ulx3s" if size == 85 else f"ulx3s-{size}f",
        bus=Uart(1_000_000),
        toolchain=ECP5,
        device=(f"--{size}k", "--package", "CABGA381", "--speed", "6"),
        pins={"clk": "G2", "rx": "M1", "tx": "L4", "wifi_gpio0": "L2"},
        clock_hz=25_000_000,
        program="openFPGALoader -b ulx3s",
        program_flash="openFPGALoader -b ulx3s -f",
        # Otherwise the ESP32's firmware replaces the bitstream after some seconds.
        held_high=("wifi_gpio0",),
        capacity=capacity,
    )
    for size, capacity in _CAPACITIES.items()
]
