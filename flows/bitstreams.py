"""The `bitstream` and `weights` jobs."""

import json
import shlex
from itertools import zip_longest
from pathlib import Path
from typing import Any

from meterpress.boards import open_flow
from meterpress.boards.definitions import open_boards
from meterpress.boards.package import write_driver, write_package
from meterpress.quant.model import Model
from meterpress.quant.storage import load_model
from meterpress.readings.errors import MeterpressError
from meterpress.readings.output import PathLike, check_output, whole_file, whole_files
from meterpress.rtl.contents import DEFAULT_LANES, Options, core_contents
from meterpress.rtl.design import design_file, read_manifest, write_design
from meterpress.sim.stimulus import hard_windows

PACKAGE = "model.npz"
REPORT = "report.json"
_VECTORS = 100


def bitstream(
    model: Model | PathLike,
    output: PathLike,
    *,
    board: str,
    lanes: int = DEFAULT_LANES,
    rom: bool = False,
) -> dict[str, Any]:
    """Write a board's sources, driver, test vectors and bitstream into a folder."""
    boards, options, loaded = open_boards(), Options(lanes, rom), load_model(model)
    if board not in boards:
        raise MeterpressError(f"--board must be one of {', '.join(boards)}, not {board!r}")
    chosen = boards[board]
    with whole_files(output) as folder:
        _write_common(loaded, options, chosen.baud, folder)
        routed = open_flow.build(chosen, options, loaded.classifier is not None, folder)
        path = Path(output) / chosen.family.bitstream
        logic, memory = (routed.resources[name] for name in (chosen.family.logic, chosen.family.memory))
        report = {
            "board": board,
            "figures": "placed and routed",
            "logic_cells": logic[0],
            "logic_cells_available": logic[1],
            "block_rams": memory[0],
            "block_rams_available": memory[1],
            "max_mhz": routed.mhz,
            "clock_mhz": chosen.clock_hz / 1e6,
            "baud": chosen.baud,
        }
        (folder / REPORT).write_text(json.dumps(report, indent=2) + "\n")
    return report | {"bitstream": str(path), "program": f"{chosen.program} {shlex.quote(str(path))}"}


def weights(model: Model | PathLike, output: PathLike, *, design: PathLike) -> dict[str, Any]:
    """Write the package that loads `model` into the design that `bitstream` wrote to `design`."""
    check_output(output, model)
    loaded = load_model(model)
    options, shape = read_manifest(Path(design))
    if options.rom:
        raise MeterpressError(f"{design} holds its weights in ROM; build it again without --rom")
    contents = core_contents(loaded, options)
    for theirs, ours in zip_longest(shape, contents.shape, fillvalue="no more layers"):
        if theirs != ours:
            raise MeterpressError(
                f"the model does not fit {design}: the design has {theirs}, where the model has "
                f"{ours}; train with --like and the design's model"
            )
    baud = json.loads(design_file(Path(design), REPORT).read_text()).get("baud", 0)
    with whole_file(output) as path:
        _write_package(loaded, options, baud, path)
    return {"package": str(output), "model_id": f"{contents.model_id:08x}"}


def _write_common(model: Model, options: Options, baud: int, folder: Path) -> None:
    write_design(model, options, folder)
    write_driver(folder)
    _write_package(model, options, baud, folder / PACKAGE)


def _write_package(model: Model, options: Options, baud: int, path: Path) -> None:
    counts, missing = hard_windows(model)
    write_package(model, options, (counts[:_VECTORS], missing[:_VECTORS]), baud, path)
