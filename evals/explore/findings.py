"""What a search found, in words and as a page."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from meterpress.codec.coding import classify, encode
from meterpress.evals.explore.candidates import Split
from meterpress.evals.explore.designs import Design
from meterpress.evals.peers.sketches import SketchPeers
from meterpress.evals.report import plots, sections
from meterpress.evals.report.page import REPORT, Page

# An error this much above the default's counts as the same.
CLOSE = 0.03
_MEASURES = {"logic": "logic", "block_rams": "block RAMs"}


def findings(
    designs: list[Design], default: Design, allowed: Callable[[Design], bool]
) -> list[str]:
    near = [n for n in designs if allowed(n) and n.error <= (1 + CLOSE) * default.error]
    if not near:
        return [f"No design within the limits comes within {CLOSE:.0%} of the default's error."]
    found = []
    for name, words in _MEASURES.items():
        sizes = {each.name: getattr(each.size, name) for each in designs}
        # One that was built is better evidence than an estimate.
        best = min([n for n in near if n.built] or near, key=lambda each: sizes[each.name])
        least, usual = sizes[best.name], sizes[default.name]
        verdict = "That halves it."
        if 2 * least > usual:
            verdict = (
                f"None halves it; at any error, the least estimate is {min(sizes.values()):,}."
            )
        found.append(
            f"Within {CLOSE:.0%} of the default's error, {words} can fall to {least:,} against "
            f"its {usual:,}, in {best.name} ({best.row()['figures']}). {verdict}"
        )
    return found


def write_report(
    designs: list[Design],
    front: list[Design],
    default: Design,
    found: list[str],
    split: Split,
    folder: Path,
) -> str:
    page, unseen = Page("meterpress explore"), split.windows[split.held]
    for each in found:
        page.text(each)
    page.section(
        "The Pareto front",
        f"Error and accuracy are on {len(unseen):,} windows that no model trained on. They also "
        "rank the models, so the best of them are slightly optimistic.",
    )
    page.picture(_scatter(designs, front, default), "Error against logic and memory")
    page.table([each.row() for each in front])

    built = [each for each in designs if each.built and not each.failed]
    best = min([n for n in built if n in front] or front, key=lambda each: each.error)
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
    if built:
        sections.comparisons(page, {f"rtl, {n.name}": (n.built or {})["verified"] for n in built})
    return page.write(folder / REPORT)


def _scatter(designs: list[Design], front: list[Design], default: Design) -> Figure:
    figure, panels = plots.new_axes(2, height=4)
    groups = {
        "estimated": (designs, {"color": plots.GREY, "s": 9}),
        "on the front": (front, {"color": plots.BLUE, "s": 18}),
        "built": (
            [n for n in designs if n.built],
            {"color": "none", "edgecolor": "black", "s": 90},
        ),
        "default": ([default], {"color": plots.ORANGE, "marker": "*", "s": 110}),
    }
    for axes, (name, words) in zip(panels, _MEASURES.items(), strict=True):
        for label, (chosen, style) in groups.items():
            sizes, errors = [getattr(n.size, name) for n in chosen], [n.error for n in chosen]
            axes.scatter(sizes, errors, label=label, **style)  # type: ignore[arg-type]
        axes.axhline((1 + CLOSE) * default.error, color=plots.ORANGE, linestyle=":")
        axes.set(xlabel=words, ylabel="RMSE / range")
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper right", ncols=len(groups), frameon=False)
    return figure
