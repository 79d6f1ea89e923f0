"""The layer engine alone, on the reference encoder: 96, 48, 24, 12, with 4-bit weights in ROM."""

from dataclasses import replace
from pathlib import Path

from benchmarks.bare_engine import NAME, cycles_a_frame, write_engine
from benchmarks.harness import Workspace, print_table
from meterpress.boards.definitions import open_boards
from meterpress.boards.toolchains import open_flow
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
    source = write_engine(network, lanes, folder)
    board = open_boards()["icebreaker"]
    board = replace(board, device=(*board.device, "--pcf-allow-unconstrained"))
    (folder / board.family.constraints).write_text("")
    routed = open_flow.place_and_route(
        board, source.name, NAME, 48, folder, Options(lanes, rom=True)
    )
    cycles = cycles_a_frame(network, lanes)
    return {
        "Lanes": lanes,
        "Cycles a frame": cycles,
        "UP5K cells": routed.resources[board.family.logic][0],
        "UP5K RAMs": routed.resources[board.family.memory][0],
        "UP5K MHz": f"{routed.mhz:.1f}",
        "UP5K µs a frame": f"{cycles / routed.mhz:.1f}",
    }
