"""The layer engine alone, on the reference encoder: 96, 48, 24, 12, with 4-bit weights in ROM."""

from dataclasses import replace
from pathlib import Path

from benchmarks.bare_engine import NAME, Bare
from benchmarks.harness import Workspace, print_table
from meterpress.boards.definitions import board_called
from meterpress.boards.toolchains.families import ICE40
from meterpress.quant.layers import Network
from meterpress.rtl.contents import Options

LANES = (1, 2, 4, 12, 16, 24)


def report(space: Workspace) -> None:
    network = space.reference_model(8).required_sketch.encoder
    (folder := space.folder / "engine").mkdir(exist_ok=True)
    print_table(
        "The layer engine, without DSP blocks", (_row(network, lanes, folder) for lanes in LANES)
    )


def _row(network: Network, lanes: int, folder: Path) -> dict[str, object]:
    engine = Bare.engine(network, lanes)
    source = engine.write(folder)
    board = board_called("icebreaker")
    board = replace(board, device=(*board.device, "--pcf-allow-unconstrained"))
    (folder / ICE40.constraints).write_text("")
    routed = ICE40.place_and_route(board, source.name, NAME, 48, folder, Options(lanes, rom=True))
    cycles = engine.cycles_a_frame()
    return {
        "Lanes": lanes,
        "Cycles a frame": cycles,
        "UP5K cells": routed.resources[ICE40.logic][0],
        "UP5K RAMs": routed.resources[ICE40.memory][0],
        "UP5K MHz": f"{routed.mhz:.1f}",
        "UP5K µs a frame": f"{cycles / routed.mhz:.1f}",
    }
