"""The `bitstream` and `weights` jobs."""

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output, whole_file, whole_files
from meterpress.boards.board import TOP, Board, DoesNotFit
from meterpress.boards.definitions import board_called
from meterpress.boards.package import PACKAGE, write_driver, write_package
from meterpress.flows.hardware.options import BitstreamOptions, Design, WeightsOptions
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.rtl.contents import Options, main_networks
from meterpress.rtl.design import design_file, read_settings
from meterpress.rtl.folding import budget_for, folded
from meterpress.rtl.ip.image import image_as_hex
from meterpress.rtl.layout import Layout, core_contents
from meterpress.rtl.store import load_image
from meterpress.sim.backends import backend_called, choose_options
from meterpress.sim.manifest import Manifest
from meterpress.sim.stimulus import hard_windows

REPORT = "report.json"
_VECTORS = 100
# With its share of the adders and the control around it.
_CELLS_A_MULTIPLIER = 100


@takes(BitstreamOptions)
def bitstream(asked: BitstreamOptions) -> Summary:
    """Write a board's sources, driver, test vectors and bitstream into a folder.

    The summary has the logic and block RAMs used, and for a routed design its highest clock in MHz.

    Example:
        print(meterpress.bitstream("model.safetensors", "build", board="icebreaker")["program"])
    """
    board, backend, output = board_called(asked.board), asked.backend, Path(asked.output)
    if backend == "hls4ml" and not board.toolchain.takes_hls:
        raise MeterpressError("--backend must be rtl, or hls4ml with --board pynq")
    if asked.dsps and not board.toolchain.takes_dsps:
        raise MeterpressError(f"the tools for {board.name} use no DSP blocks; leave --dsps out")
    options, model = choose_options(backend, asked.changed(Design)), load_meter_model(asked.model)
    if backend == "hls4ml" and model.thresholds:
        raise MeterpressError(
            "--backend hls4ml takes a model of one section; generate --target hls4ml writes each "
            "section's encoder"
        )
    if backend == "rtl" and model.sketch is None and not options.sketch_only:
        options = replace(options, exact_only=True)
    if backend == "rtl" and asked.lanes is None and asked.cycles is None:
        for usual in usual_designs(model, board, options):
            with suppress(DoesNotFit):
                return _build(model, board, backend, usual, output)
        options = replace(options, lanes=1)
    elif backend == "rtl":
        options = folded(model, options)
    return _build(model, board, backend, options, output)


def usual_designs(model: Model, board: Board, options: Options) -> Iterator[Options]:
    """The board's default, and then slower designs, for a model that is too large for it."""
    if board.cycles:
        cycles = budget_for(model, options, board.cycles)
        while (streamed := folded(model, replace(options, cycles=cycles))).cycles:
            # Synthesis would take long to show that so many do not fit.
            if Layout.of(model, streamed).multipliers * _CELLS_A_MULTIPLIER <= board.capacity[0]:
                yield streamed
            cycles *= 2
    yield replace(options, lanes=board.lanes)


def _build(model: Model, board: Board, backend: str, options: Any, output: Path) -> Summary:
    """`options` are those of the back end."""
    toolchain, hls = board.toolchain, list(main_networks(model)) if backend == "hls4ml" else []
    with whole_files(output) as folder:
        if hls:
            backend_called(backend).generate(model, options, folder)
            options = Options(rom=True, sketch_only=model.sketch is not None)
        board.write_sources(model, options, folder, bool(hls))
        write_driver(folder)
        _write_package(model, options, board.bus.baud, folder / PACKAGE)
        report = {"board": board.name, **({} if hls else options.speed)}
        report |= toolchain.build(board, options, hls, folder)
        report["clock_mhz"] = board.clock_hz / 1e6
        if board.bus.baud:
            report["baud"] = board.bus.baud
        (folder / REPORT).write_text(json.dumps(report, indent=2) + "\n")
        files = Manifest.record(backend, model, folder).files
        if _sources_differ(folder, output):
            (output / toolchain.bitstream).unlink(missing_ok=True)
    report = toolchain.finish(report, hls, output)
    (output / REPORT).write_text(json.dumps(report, indent=2) + "\n")
    Manifest.record(backend, model, output, {*files, toolchain.bitstream})
    report["bitstream"] = str(output / toolchain.bitstream)
    for name, command in (("program", board.program), ("program_flash", board.program_flash)):
        if command:
            report[name] = f"{command} {shlex.quote(report['bitstream'])}"
    return report


def _sources_differ(new: Path, old: Path) -> bool:
    """If so, a bitstream in `old` was not built from the sources in `new`."""
    for source in (*new.glob("*.v"), *new.glob("*/firmware/**/*.h")):
        earlier = old / source.relative_to(new)
        if not earlier.is_file() or earlier.read_bytes() != source.read_bytes():
            return True
    return False


@takes(WeightsOptions)
def weights(asked: WeightsOptions) -> Summary:
    """Write the image that loads a new model into a core from `generate` or `bitstream`.

    The output's ending picks the form: .bin has the image's bytes, .hex has them for `$readmemh`,
    and .npz is the package for a board's driver.

    Example:
        meterpress.weights("retrained.safetensors", "retrained.bin", design="core")
    """
    model, output, design = asked.model, asked.output, asked.design
    if (form := Path(output).suffix.lower()) not in (".bin", ".hex", ".npz"):
        raise MeterpressError(
            f"{output} must end in .bin for the image's bytes, .hex for $readmemh, or .npz for a "
            "board's driver"
        )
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
    image = load_image(contents)
    with whole_file(output) as path:
        if form == ".bin":
            path.write_bytes(image)
        elif form == ".hex":
            path.write_text(image_as_hex(contents))
        else:
            _write_package(loaded, options, _baud_of(Path(design)), path)
    ids = {"model_id": f"{contents.model_id:08x}", "build_id": f"{contents.build_id:08x}"}
    return {"package": str(output), **ids, "image_bytes": len(image)}


def _baud_of(design: Path) -> int:
    """Only a serial board has one. A folder from `generate` has no report at all."""
    if not (design / f"{TOP}.v").exists():
        return 0
    return json.loads(design_file(design, REPORT).read_text()).get("baud", 0)


def _write_package(model: Model, options: Options, baud: int, path: Path) -> None:
    counts, missing = hard_windows(model)
    write_package(model, options, (counts[:_VECTORS], missing[:_VECTORS]), baud, path)
