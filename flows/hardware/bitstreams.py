"""The `bitstream` and `weights` jobs."""

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from meterpress.base import tools
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import PathLike, check_output, whole_file, whole_files
from meterpress.boards.bus.protocol import AXI_CLOCK_MHZ
from meterpress.boards.definitions import board_called
from meterpress.boards.package import PACKAGE, write_driver, write_package
from meterpress.boards.toolchains import open_flow
from meterpress.boards.toolchains import vivado as pynq
from meterpress.boards.toolchains.families import Board, DoesNotFit
from meterpress.flows.hardware.options import BitstreamOptions, Design, WeightsOptions
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.rtl.contents import Options, core_contents
from meterpress.rtl.design import design_file, read_settings, write_design
from meterpress.rtl.hls_networks import black_boxes
from meterpress.sim.backends import backend_called, choose_options
from meterpress.sim.manifest import Manifest
from meterpress.sim.stimulus import hard_windows

REPORT = "report.json"
_VECTORS = 100


class VivadoMissing(MeterpressError):
    """The PYNQ project is written, but not its bitstream. `result` holds its resources."""

    def __init__(self, folder: Path, result: dict[str, Any], hls_networks: Sequence[str]) -> None:
        where, vivado = shlex.quote(str(folder)), "vivado -mode batch -source build.tcl"
        if hls_networks:
            vitis = "".join(f"  (cd {each} && {' '.join(pynq.VITIS)})\n" for each in hls_networks)
            way_on = f"Vitis and Vivado are not both on the PATH.\n  cd {where}\n{vitis}  {vivado}"
        else:
            way_on = (
                f"Vivado is not on the PATH.\n  With Vivado:     cd {where} && {vivado}\n"
                f"  With open tools: cd {where} && pip install apio && apio build && "
                f"cp _build/default/hardware.bit {pynq.BITSTREAM}"
            )
        super().__init__(f"the project in {folder} is ready, but has no .bit: {way_on}")
        self.result = result


@takes(BitstreamOptions)
def bitstream(asked: BitstreamOptions) -> Summary:
    """Write a board's sources, driver, test vectors and bitstream into a folder.

    The summary has the logic and block RAMs used, and for a routed design its highest clock in MHz.

    Example:
        print(meterpress.bitstream("model.safetensors", "build", board="icebreaker")["program"])
    """
    model, output, board, backend = asked.model, asked.output, asked.board, asked.backend
    chosen = asked.changed(Design)
    if backend != "rtl" and (backend, board) != ("hls4ml", pynq.NAME):
        raise MeterpressError(f"--backend must be rtl, or hls4ml with --board {pynq.NAME}")
    options, loaded = choose_options(backend, chosen), load_meter_model(model)
    if backend == "hls4ml" and loaded.thresholds:
        raise MeterpressError(
            "--backend hls4ml takes a model of one section; generate --target hls4ml writes each "
            "section's encoder"
        )
    if board == pynq.NAME:
        return _for_pynq(loaded, backend, options, Path(output))
    target = board_called(board)
    if not chosen.get("lanes"):
        # A board's usual lanes are only a preference.
        with suppress(DoesNotFit):
            return _for_open_board(loaded, target, replace(options, lanes=target.lanes), output)
        options = replace(options, lanes=1)
    return _for_open_board(loaded, target, options, output)


def _for_open_board(
    model: Model, target: Board, options: Options, output: PathLike
) -> dict[str, Any]:
    with whole_files(output) as folder:
        _write_common(model, options, target.baud, folder)
        routed = open_flow.build(target, options, model.classifier is not None, folder)
        path = Path(output) / target.family.bitstream
        logic, memory = (
            routed.resources[name] for name in (target.family.logic, target.family.memory)
        )
        report = {
            "board": target.name,
            "lanes": options.lanes,
            "figures": "placed and routed",
            "logic_cells": logic[0],
            "logic_cells_available": logic[1],
            "block_rams": memory[0],
            "block_rams_available": memory[1],
            "max_mhz": routed.mhz,
            "clock_mhz": target.clock_hz / 1e6,
            "baud": target.baud,
        }
        _write_report(report, folder)
        Manifest.record("rtl", model, folder)
    return report | {
        "bitstream": str(path),
        "program": f"{target.program} {shlex.quote(str(path))}",
    }


@takes(WeightsOptions)
def weights(asked: WeightsOptions) -> Summary:
    """Write the package with which the driver loads a new model into a board that is built.

    Example:
        meterpress.weights("retrained.safetensors", "retrained.npz", design="build")
    """
    model, output, design = asked.model, asked.output, asked.design
    check_output(output, model)
    loaded = load_meter_model(model)
    options, shape = read_settings(Path(design))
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


def _for_pynq(model: Model, backend: str, options: Any, output: Path) -> dict[str, Any]:
    hls_networks = list(model.networks) if backend == "hls4ml" else []
    report: dict[str, Any] = {"board": pynq.NAME, "figures": "synthesized by Yosys"}
    with whole_files(output) as folder:
        if hls_networks:
            backend_called(backend).generate(model, options, folder)
            options = Options(rom=True, sketch_only=True)
            report["figures"] += ", without the hls4ml networks"
            report["vitis_hls"] = "not run"
        _write_common(model, options, 0, folder, bool(hls_networks))
        pynq.write_project(model.classifier is not None, hls_networks, folder)
        sources, boxes = [folder / each for each in pynq.SOURCES], black_boxes(model)
        for name, used in pynq.synthesize(sources, open_flow.TOP, boxes).items():
            report |= {name: used, f"{name}_available": pynq.AVAILABLE[name]}
        report["clock_mhz"] = AXI_CLOCK_MHZ
        _write_report(report, folder)
        files = Manifest.record(backend, model, folder).files
        pynq.drop_stale_bitstream(folder, output)
    if tools.find("vivado") is None or (hls_networks and tools.find(pynq.VITIS[0]) is None):
        raise VivadoMissing(output, report, hls_networks)
    if hls_networks:
        for name in hls_networks:
            pynq.run_vitis(output / name)
        _write_report(report := report | {"vitis_hls": "run"}, output)
        Manifest.record(backend, model, output, files)
    pynq.run_vivado(output)
    Manifest.record(backend, model, output, [*files, pynq.BITSTREAM])
    return report | {"bitstream": str(output / pynq.BITSTREAM)}


def _write_report(report: dict[str, Any], folder: Path) -> None:
    (folder / REPORT).write_text(json.dumps(report, indent=2) + "\n")


def _write_common(
    model: Model, options: Options, baud: int, folder: Path, hls: bool = False
) -> None:
    write_design(model, options, folder, hls)
    write_driver(folder)
    _write_package(model, options, baud, folder / PACKAGE)


def _write_package(model: Model, options: Options, baud: int, path: Path) -> None:
    counts, missing = hard_windows(model)
    write_package(model, options, (counts[:_VECTORS], missing[:_VECTORS]), baud, path)
