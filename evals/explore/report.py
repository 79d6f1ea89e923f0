"""A search's report."""

from collections.abc import Callable
from operator import attrgetter
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meterpress.codec.coding import classify, encode
from meterpress.evals.explore.candidates import Split
from meterpress.evals.explore.designs import Design, Outcome
from meterpress.evals.explore.findings import CLOSE, MEASURES
from meterpress.evals.peers.sketches import SketchPeers
from meterpress.evals.report import plots, sections
from meterpress.evals.report.page import REPORT, Page

Measure = Callable[[Design], float]
_RATE = "thousands of readings a second, at the board's clock"


def write_report(
    sketches: Outcome | None, exact: Outcome | None, found: list[str], split: Split, folder: Path
) -> str:
    page = Page("meterpress explore")
    for each in found:
        page.text(each)
    page.text(
        f"Bytes, error and accuracy are on {split.held.sum():,} windows that no model trained on. "
        "They also rank the models, so the best of them are slightly optimistic."
    )
    if exact and exact.front:
        page.section("Exact frames", "Each line is one predictor, from its smallest design on.")
        page.picture(_bytes_logic_and_rate(exact), "Bytes against logic against rate")
        page.table([each.row() for each in exact.front])
    if sketches:
        page.section("Sketches: the Pareto front")
        page.picture(_error_and_size(sketches), "Error against logic and memory")
        page.picture(_logic_and_rate(sketches), "Logic against rate")
        page.table([each.row() for each in sketches.front])
        _add_best_sketch(page, sketches, split)
    built = [n for each in (sketches, exact) if each for n in each.built if not n.failed]
    if built:
        sections.comparisons(page, {f"rtl, {n.name}": (n.built or {})["verified"] for n in built})
    return page.write(folder / REPORT)


def _add_best_sketch(page: Page, outcome: Outcome, split: Split) -> None:
    front, unseen = outcome.front, split.windows[split.held]
    best = min([each for each in front if each.built] or front, key=lambda each: each.error)
    page.section(f"The design {best.name}", "Of the front, it has the least error.")
    sections.reconstructions(page, best.model, unseen)
    rows = sections.errors_by_size(best.model, SketchPeers(split.windows[~split.held]), unseen)
    sections.error_against_bytes(
        page, rows, "The peers learned from the same readings as the model."
    )
    if split.classes:
        guesses = classify(
            best.model, encode(best.model, unseen.counts, unseen.missing, sketch=True)
        )
        sections.confusion(page, split.labels[split.held], guesses[0], split.classes)
    if best.built:
        sections.resources(page, best.built["report"])


def _bytes_logic_and_rate(outcome: Outcome) -> Figure:
    """A line for each predictor, through the loadable designs that no smaller one outruns."""
    curves = {}
    for first in sorted(outcome.designs, key=lambda each: each.frame_bytes):
        own = [n for n in outcome.designs if n.model is first.model and not n.options.rom]
        rates, logic = list[int](), list[int]()
        for each in sorted(own, key=lambda each: each.size.logic):
            if each.readings_a_second > max(rates, default=0):
                rates.append(each.readings_a_second)
                logic.append(each.size.logic)
        curves[f"{first.model_name}: {first.frame_bytes:.1f} bytes a window"] = (
            np.divide(rates, 1000),
            logic,
        )
    figure = plots.lines(curves, _RATE, "logic", logarithmic="x")
    [axes] = figure.axes
    if outcome.limits.logic < axes.get_ylim()[1]:
        axes.axhline(outcome.limits.logic, color=plots.GREY, linestyle=":", label="the limit")
        axes.legend(frameon=False)
    axes.set_ylim(bottom=0)
    return figure


def _error_and_size(outcome: Outcome) -> Figure:
    figure, panels = plots.new_axes(2, height=4)
    for axes, (name, words) in zip(panels, MEASURES.items(), strict=True):
        _scatter(axes, outcome, attrgetter(f"size.{name}"), attrgetter("error"))
        axes.axhline((1 + CLOSE) * outcome.default.error, color=plots.ORANGE, linestyle=":")
        axes.set(xlabel=words, ylabel="RMSE / range")
    return _with_legend(figure)


def _logic_and_rate(outcome: Outcome) -> Figure:
    figure, [axes] = plots.new_axes(height=4)
    _scatter(axes, outcome, lambda each: each.readings_a_second / 1000, attrgetter("size.logic"))
    axes.set(xscale="log", xlabel=_RATE, ylabel="logic")
    return _with_legend(figure)


def _scatter(axes: Axes, outcome: Outcome, x: Measure, y: Measure) -> None:
    groups = {
        "estimated": (outcome.designs, {"color": plots.GREY, "s": 9}),
        "on the front": (outcome.front, {"color": plots.BLUE, "s": 18}),
        "built": (outcome.built, {"color": "none", "edgecolor": "black", "s": 90}),
        "default": ([outcome.default], {"color": plots.ORANGE, "marker": "*", "s": 110}),
    }
    for label, (chosen, style) in groups.items():
        axes.scatter([*map(x, chosen)], [*map(y, chosen)], label=label, **style)  # type: ignore[arg-type]


def _with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper right", ncols=len(labels), frameon=False)
    return figure
