"""The hardware that the search tries for each model, and which of those designs it builds."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path

from joblib import cpu_count
from tqdm import tqdm

from meterpress.boards.definitions import board_called
from meterpress.evals.explore.candidates import MOST_WORKERS
from meterpress.evals.explore.designs import Design, Limits, Outcome
from meterpress.evals.explore.estimates import estimated_logic
from meterpress.evals.explore.findings import close_to_default
from meterpress.flows.hardware.bitstreams import usual_designs
from meterpress.quant.model import Model
from meterpress.readings.windows import Windows
from meterpress.rtl.contents import Options
from meterpress.rtl.folding import budget_for, folded
from meterpress.rtl.layout import Layout

LANES = (1, 2, 4, 8, 16)
# In cycles an exact reading. `budget_for` gives a sketch its share of them.
BUDGETS = (16, 32, 64, 128, 256)


def estimated(models: dict[str, Model], base: Options, limits: Limits, board: str) -> Outcome:
    """Every model on shared cores and on streamed ones. The first is the default model."""
    designs = [
        Design.of(name, model, options, board)
        for name, model in models.items()
        for options in (*_shared(base), *_streamed(model, base, limits, board))
    ]
    name, model = next(iter(models.items()))
    default = Design.of(name, model, next(usual_designs(model, board_called(board), base)), board)
    return Outcome([default, *(n for n in designs if n.name != default.name)], default, limits)


def _shared(base: Options) -> list[Options]:
    return [replace(base, lanes=n, rom=rom) for n, rom in product(LANES, (False, True))]


def _streamed(model: Model, base: Options, limits: Limits, board: str) -> list[Options]:
    """The budgets within the limit, and the limit itself, but none that a shared core meets.

    Those with too much logic are left out, as their memories are slow to count.
    """
    budgets = {budget_for(model, base, each) for each in BUDGETS}
    if budget_for(model, base, 1) <= limits.cycles < float("inf"):
        budgets.add(int(limits.cycles))
    allowed = (replace(base, cycles=n) for n in sorted(budgets) if n <= limits.cycles)
    fitting = (n for n in allowed if estimated_logic(Layout.of(model, n), board) <= limits.logic)
    return [options for options in fitting if folded(model, options).cycles]


def confirmed(outcome: Outcome, count: int, unseen: Windows, folder: Path) -> Outcome:
    """With the results of building its `count` most interesting designs."""
    chosen = list({each.name: each for each in _wanted(outcome)}.values())[: max(count, 0)]
    with ThreadPoolExecutor(min(cpu_count(), MOST_WORKERS)) as pool:
        done = pool.map(lambda each: each.confirmed(unseen, folder), chosen)
        built = {n.name: n for n in tqdm(done, "building", len(chosen), leave=False, disable=None)}
    designs = [built.get(each.name, each) for each in outcome.designs]
    return Outcome(designs, built.get(outcome.default.name, outcome.default), outcome.limits)


def _wanted(outcome: Outcome) -> list[Design]:
    """The default, the best design by each measure, and then the front from its small end."""
    allowed, near = outcome.allowed, close_to_default(outcome)
    if outcome.default.model.sketch:
        rankings = [
            sorted(near, key=lambda each: each.size.logic),
            sorted(near, key=lambda each: (each.size.block_rams, each.size.logic)),
            sorted(allowed, key=lambda each: (each.error, each.options.rom, each.size.logic)),
        ]
    else:
        rankings = [
            sorted(allowed, key=lambda each: (each.frame_bytes, each.options.rom, each.size.logic)),
            sorted(near, key=lambda each: (each.size.cycles, each.size.logic)),
        ]
    best = [each for ranking in rankings for each in ranking[:1]]
    return [outcome.default, *best, *sorted(outcome.front, key=lambda each: each.size.logic)]
