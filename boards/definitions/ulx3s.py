"""Radiona ULX3S: an ECP5 behind an FT231X. A bitstream fits one size; `ulx3s` is the 85F."""

from meterpress.boards.toolchains.families import ECP5, Board

BOARDS = [
    Board(
        name="ulx3s" if size == 85 else f"ulx3s-{size}f",
        family=ECP5,
        device=(f"--{size}k", "--package", "CABGA381", "--speed", "6"),
        pins={"clk": "G2", "rx": "M1", "tx": "L4"},
        clock_hz=25_000_000,
        baud=1_000_000,
        program="openFPGALoader -b ulx3s",
        capacity=capacity,
    )
    for size, capacity in {
        12: (24288, 56),
        25: (24288, 56),
        45: (43848, 108),
        85: (83640, 208),
    }.items()
]
