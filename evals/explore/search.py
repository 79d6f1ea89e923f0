"""The `explore` job: train, estimate, confirm the best, and write the Pareto fronts."""

import hashlib
import json
import shutil
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from meterpress.base import tools
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import whole_file
from meterpress.boards.definitions import board_called
from meterpress.evals.explore import candidates, hardware
from meterpress.evals.explore.candidates import Split, name_of, path_of
from meterpress.evals.explore.designs import Design, Limits, Outcome
from meterpress.evals.explore.findings import exact_findings, sketch_findings
from meterpress.evals.explore.report import write_report
from meterpress.evals.options import ExploreOptions
from meterpress.flows.train.inputs import Inputs
from meterpress.flows.train.scoring import hold_out
from meterpress.flows.train.settings import ExactSettings, Settings
from meterpress.flows.train.sketch import check_size
from meterpress.quant.storage import load_meter_model
from meterpress.readings.writer import write_table
from meterpress.rtl.contents import Options

_STATE = "search.json"


@takes(ExploreOptions)
def explore(asked: ExploreOptions) -> Summary:
    """Search models and hardware for the best trade-offs of bytes, error, logic and rate.

    It trains many models, estimates each design, and builds the most promising. Run again on the
    same readings and folder, it keeps the models and builds that it has.

    Example:
        print(meterpress.explore("readings.csv", "search", board="icebreaker")["findings"])
    """
    base = Options(sketch_only=asked.sketch_only, exact_only=asked.exact_only)
    limits, folder = _limits(asked), Path(asked.output)
    if asked.exact_only and asked.labels is not None:
        raise MeterpressError("a class comes with a sketch; leave --labels or --exact-only out")
    if asked.confirm > 0:
        tools.require("c++")
    settings = Settings(
        sketch_bytes=asked.sketch_bytes, steps=asked.steps, holdout=0.2, seed=asked.seed
    )
    split = _split(asked, settings)
    _drop_stale_results(folder, split, settings, [asked.board, asked.sketch_only])
    families = [] if asked.exact_only else candidates.families(settings, split.windows.grid.length)
    predictors = candidates.predictors(ExactSettings(steps=2 * asked.steps, seed=asked.seed))
    predictors = predictors[:1] if asked.sketch_only else predictors
    trained = candidates.train_lacking(predictors, families, split, folder)

    def search(planned: Iterable[ExactSettings], limits: Limits) -> Outcome:
        models = {name_of(each): load_meter_model(path_of(each, folder)) for each in planned}
        outcome = hardware.estimated(models, base, limits, asked.board)
        return hardware.confirmed(outcome, asked.confirm, split.windows[split.held], folder)

    sketches = exact = None
    if not asked.exact_only:
        sketches = _required(search(chain(*families), limits), base)
    if asked.exact_only:
        exact = _required(search(predictors, limits), base)
    elif not asked.sketch_only:
        exact = search(predictors, replace(limits, cycles=np.inf))
    return _summary(sketches, exact, split, folder) | {"models_trained": trained}


def _limits(asked: ExploreOptions) -> Limits:
    most_logic, most_rams = board_called(asked.board).capacity
    return Limits(
        min(most_logic, np.inf if asked.cells is None else asked.cells),
        min(most_rams, np.inf if asked.block_rams is None else asked.block_rams),
        np.inf if asked.cycles is None else asked.cycles,
    )


def _split(asked: ExploreOptions, settings: Settings) -> Split:
    given = Inputs(asked.data, asked.reading, asked.window, asked.labels, asked.label)
    windows = given.windows(asked.resolution)
    if not asked.exact_only:
        check_size(asked.sketch_bytes, windows.grid.length)
    classes, codes = given.classes(windows.keys)
    split = Split(windows, codes, classes, hold_out(windows.keys, codes, settings))
    if not split.held.any():
        raise MeterpressError("there are too few windows to keep any back for comparing designs")
    return split


def _required(outcome: Outcome, base: Options) -> Outcome:
    if outcome.front:
        return outcome
    least = {n: min(getattr(d.size, n) for d in outcome.designs) for n in vars(outcome.limits)}
    has_both = not (base.sketch_only or base.exact_only)
    raise MeterpressError(
        f"no design keeps to the limits; the least needed are {least['logic']} cells, "
        f"{least['block_rams']} block RAMs and {least['cycles']} cycles"
        + ("; --sketch-only needs far fewer cells" if has_both else "")
    )


def _summary(
    sketches: Outcome | None, exact: Outcome | None, split: Split, folder: Path
) -> Summary:
    """Also writes the tables and the report."""
    summary: Summary = {}
    for outcome, key, file in ((sketches, "", "pareto.csv"), (exact, "exact_", "exact.csv")):
        if outcome and outcome.front:
            rows = [each.row() for each in outcome.front]
            write_table([pl.DataFrame(rows, infer_schema_length=None)], folder / file)
            summary[f"{key}front"], summary[f"{key}default"] = rows, outcome.default.row()
            summary[f"{key}table"] = str(folder / file)
    outcomes = [each for each in (sketches, exact) if each]
    found = sketch_findings(sketches) if sketches else []
    found += exact_findings(exact) if exact else []
    return summary | {
        "confirmed": [_built_and_estimated(n) for each in outcomes for n in each.built],
        "findings": found,
        "designs_estimated": sum(len(each.designs) for each in outcomes),
        "models": str(folder / "models"),
        "report": write_report(sketches, exact, found, split, folder),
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


def _built_and_estimated(design: Design) -> dict[str, Any]:
    row: dict[str, Any] = {"design": design.name}
    for name, estimated in vars(design.estimate).items():
        row[name] = None if design.failed else getattr(design.size, name)
        row[f"estimated_{name}"] = estimated
    return row
