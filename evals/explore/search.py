"""The `explore` job: train, estimate, confirm the best, and write the Pareto front."""

import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from meterpress.base import tools
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import whole_file
from meterpress.boards.definitions import board_called
from meterpress.evals.explore.candidates import Split, families, name_of, path_of, train_family
from meterpress.evals.explore.designs import Design, pareto
from meterpress.evals.explore.estimates import estimate
from meterpress.evals.explore.findings import CLOSE, findings, write_report
from meterpress.evals.options import ExploreOptions
from meterpress.flows.train.exact import fit_predictor
from meterpress.flows.train.inputs import Inputs
from meterpress.flows.train.scoring import hold_out
from meterpress.flows.train.settings import Settings
from meterpress.flows.train.sketch import check_size
from meterpress.quant.storage import load_meter_model
from meterpress.readings.writer import write_table
from meterpress.rtl.contents import Options

LANES = (1, 2, 4, 8, 16)
_STATE, _MOST_WORKERS = "search.json", 4


@dataclass(frozen=True)
class Limits:
    logic: float
    block_rams: float
    cycles: float

    def allow(self, design: Design) -> bool:
        size = design.size
        return not design.failed and all(getattr(size, n) <= most for n, most in vars(self).items())


@takes(ExploreOptions)
def explore(asked: ExploreOptions) -> Summary:
    """Search models and hardware for the best trade-offs of bytes, error, logic and cycles.

    It trains many models, estimates each design, and builds the most promising. Run again on the
    same readings and folder, it keeps the models and builds that it has.

    Example:
        print(meterpress.explore("readings.csv", "search", board="icebreaker")["findings"])
    """
    board, sketch_only, confirm = asked.board, asked.sketch_only, asked.confirm
    most_logic, most_rams = board_called(board).capacity
    limits = Limits(
        min(most_logic, np.inf if asked.cells is None else asked.cells),
        min(most_rams, np.inf if asked.block_rams is None else asked.block_rams),
        np.inf if asked.cycles is None else asked.cycles,
    )
    settings = Settings(
        sketch_bytes=asked.sketch_bytes, steps=asked.steps, holdout=0.2, seed=asked.seed
    )
    if confirm > 0:
        tools.require("c++")
    given = Inputs(asked.data, asked.reading, asked.window, asked.labels, asked.label)
    windows, folder = given.windows(asked.resolution), Path(asked.output)
    check_size(asked.sketch_bytes, windows.grid.length)
    classes, codes = given.classes(windows.keys)
    split = Split(windows, codes, classes, hold_out(windows.keys, codes, settings))
    if not split.held.any():
        raise MeterpressError("there are too few windows to keep any back for comparing designs")
    planned = families(settings, windows.grid.length)
    _drop_stale_results(folder, split, settings, [board, sketch_only])
    trained = _train(planned, split, folder)

    designs = [
        Design(name_of(each), model, options, estimate(model, options, board))
        for family in planned
        for each in family
        for model in [load_meter_model(path_of(each, folder))]
        for options in (Options(n, rom, sketch_only) for n, rom in product(LANES, (False, True)))
    ]
    usual = Options(board_called(board).lanes, False, sketch_only)
    default = next(each for each in designs if each.options == usual)
    designs = _confirm(designs, default, limits, confirm, board, folder)
    default = next(each for each in designs if each.name == default.name)
    if not (front := pareto(list(filter(limits.allow, designs)))):
        least = {name: min(getattr(each.size, name) for each in designs) for name in vars(limits)}
        raise MeterpressError(
            f"no design keeps to the limits; the least needed are {least['logic']} cells, "
            f"{least['block_rams']} block RAMs and {least['cycles']} cycles"
            + ("" if sketch_only else "; --sketch-only needs far fewer cells")
        )
    rows = [each.row() for each in front]
    write_table([pl.DataFrame(rows)], folder / "pareto.csv")
    found = findings(designs, default, limits.allow)
    return {
        "front": rows,
        "default": default.row(),
        "confirmed": [_built_and_estimated(each) for each in designs if each.built],
        "findings": found,
        "designs_estimated": len(designs),
        "models_trained": trained,
        "models": str(folder / "models"),
        "table": str(folder / "pareto.csv"),
        "report": write_report(designs, front, default, found, split, folder),
    }


def _drop_stale_results(
    folder: Path, split: Split, settings: Settings, hardware: list[object]
) -> None:
    """Deletes the models and designs that an earlier search made from other inputs."""
    digest = hashlib.sha256(repr((split.windows.grid, split.classes, settings)).encode())
    for each in (split.windows.counts, split.windows.missing, split.labels, split.held):
        digest.update(each.tobytes())
    state = {"models": digest.hexdigest(), "designs": [digest.hexdigest(), *hardware]}
    path = folder / _STATE
    earlier = json.loads(path.read_text()) if path.exists() else None
    for name, key in state.items():
        if earlier is None and (folder / name).exists():
            raise MeterpressError(f"{folder / name} is not from a search; name another output")
        if earlier and earlier[name] != key:
            shutil.rmtree(folder / name, ignore_errors=True)
    with whole_file(path) as scratch:
        scratch.write_text(json.dumps(state))


def _train(planned: list[list[Settings]], split: Split, folder: Path) -> int:
    lacking = [[n for n in family if not path_of(n, folder).exists()] for family in planned]
    if lacking := list(filter(None, lacking)):
        first = lacking[0][0]
        predictor = fit_predictor(
            split.windows[~split.held], first.predictor, 0, 2 * first.steps, first.qat, first.seed
        )
        run = Parallel(
            min(cpu_count(), _MOST_WORKERS), return_as="generator_unordered", max_nbytes=None
        )
        done = run(
            delayed(train_family)(each, split, predictor, folder.resolve()) for each in lacking
        )
        list(tqdm(done, "training", len(lacking), leave=False, disable=None))
    return sum(map(len, lacking))


def _confirm(
    designs: list[Design], default: Design, limits: Limits, count: int, board: str, folder: Path
) -> list[Design]:
    """Builds the first `count` of `wanted`, and returns all designs with those results."""
    allowed = list(filter(limits.allow, designs))
    near = [each for each in allowed if each.error <= (1 + CLOSE) * default.error]
    wanted = [
        default,
        *sorted(near, key=lambda each: each.size.logic)[:1],
        *sorted(near, key=lambda each: (each.size.block_rams, each.size.logic))[:1],
        *sorted(allowed, key=lambda each: (each.error, each.options.rom, each.size.logic))[:1],
        *sorted(pareto(allowed), key=lambda each: each.size.logic),
    ]
    chosen = list({each.name: each for each in wanted}.values())[: max(count, 0)]
    with ThreadPoolExecutor(min(cpu_count(), _MOST_WORKERS)) as pool:
        done = pool.map(lambda each: each.confirmed(board, folder), chosen)
        built = {n.name: n for n in tqdm(done, "building", len(chosen), leave=False, disable=None)}
    return [built.get(each.name, each) for each in designs]


def _built_and_estimated(design: Design) -> dict[str, Any]:
    row: dict[str, Any] = {"design": design.name}
    for name, estimated in vars(design.estimate).items():
        row[name] = None if design.failed else getattr(design.size, name)
        row[f"estimated_{name}"] = estimated
    return row
