"""The search's estimates beside packed designs: some to fit the iCE40's, and others to test all."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from benchmarks.harness import Workspace, print_table
from meterpress.boards.definitions import board_called
from meterpress.boards.toolchains import open_flow
from meterpress.boards.toolchains.vivado import VivadoMissing
from meterpress.evals.explore.estimates import estimate, fabric_of, terms
from meterpress.flows.hardware.bitstreams import bitstream
from meterpress.flows.train.job import train
from meterpress.quant.model import Model
from meterpress.readings import sample
from meterpress.rtl.contents import Options
from meterpress.rtl.layout import Layout

BOARDS = {"icebreaker": 8, "ulx3s": 4, "tangnano9k": 4, "pynq": 4}
STREAMED = (
    (Options(cycles=200, sketch_only=True), "ulx3s"),
    (Options(cycles=100, exact_only=True), "pynq"),
    (Options(cycles=300, sketch_only=True, rom=True), "icebreaker"),
    (Options(cycles=400, sketch_only=True), "tangnano9k"),
)
# The estimates' rules and factors came from the seeds below this one.
_UNSEEN = 6
Design = tuple[Model, Options]


def report(space: Workspace) -> None:
    fitted, tested = list(designs(8, 0)), list(designs(4, _UNSEEN))
    with ThreadPoolExecutor(2) as pool:
        cells = [each[0] for each in pool.map(lambda n: packed(n[0], n[1], "icebreaker"), fitted)]
        ice40 = fabric_of("icebreaker")
        counts = [terms(Layout.of(model, options), ice40) for model, options in fitted]
        weighted = np.array([list(each.values()) for each in counts]) / np.array(cells)[:, None]
        costs = nnls(weighted, np.ones(len(cells)))[0]
        print_table(
            "iCE40 cells a term", [{n: f"{c:.3g}" for n, c in zip(counts[0], costs, strict=True)}]
        )
        cases = [(*each, board) for board, count in BOARDS.items() for each in tested[:count]]
        cases += [(tested[2][0], options, board) for options, board in STREAMED]
        print_table("Packed / estimated, on other designs", pool.map(lambda n: _row(*n), cases))


def designs(models: int, seed: int) -> Iterator[Design]:
    """Two for each of some barely trained models."""
    random = np.random.default_rng(seed)
    for number in range(models):
        labels = {"labels": sample.LABELS, "label": sample.LABEL} if number % 2 else {}
        model = train(
            sample.READINGS,
            window=int(random.choice([48, 96, 96])),
            hidden=(int(random.integers(12, 48)),) if number % 3 == 2 else None,
            latent_bits=int(random.integers(1, 6)),
            weight_bits=int(random.integers(2, 7)),
            steps=10,
            holdout=0,
            **labels,  # type: ignore[arg-type]
        )
        assert isinstance(model, Model)
        for rom in (False, True):
            yield model, Options(int(random.choice([1, 2, 4, 8])), rom, bool(random.random() < 0.6))


def packed(model: Model, options: Options, board: str) -> tuple[int, int]:
    """Logic and block RAMs. Placing and routing change neither."""
    target = board_called(board)
    with tempfile.TemporaryDirectory() as name:
        if not isinstance(target.toolchain, open_flow.OpenToolchain):
            try:
                chosen = {
                    key: getattr(options, key) for key in ("rom", "sketch_only", "exact_only")
                }
                used = bitstream(model, name, board=board, **chosen, **options.speed)
            except VivadoMissing as missing:
                used = missing.result
            return used["luts"], used["block_rams_18k"]
        target.write_sources(model, options, Path(name))
        found = target.toolchain.measure(target, Path(name))
    return found[target.toolchain.logic][0], found[target.toolchain.memory][0]


def _row(model: Model, options: Options, board: str) -> dict[str, object]:
    (logic, rams), guess = packed(model, options, board), estimate(model, options, board)
    sizes = "-".join(map(str, model.required_sketch.encoder.sizes))
    [(option, value)] = options.speed.items()
    flags = " --rom" * options.rom + " --sketch-only" * options.sketch_only
    flags += " --exact-only" * options.exact_only
    return {
        "Board": board,
        "Design": f"{sizes}, --{option} {value}{flags}",
        "Logic": f"{logic} / {guess.logic} ({guess.logic / logic - 1:+.0%})",
        "Block RAMs": f"{rams} / {guess.block_rams}",
    }
