"""What a search found, in words."""

from meterpress.evals.explore.designs import Design, Outcome

# An error, or a size of exact frames, this much above the default's counts as the same.
CLOSE = 0.03
MEASURES = {"logic": "logic", "block_rams": "block RAMs"}


def close_to_default(outcome: Outcome) -> list[Design]:
    """Of the designs within the limits."""
    measure = "error" if outcome.default.model.sketch else "frame_bytes"
    most = (1 + CLOSE) * getattr(outcome.default, measure)
    return [each for each in outcome.allowed if getattr(each, measure) <= most]


def sketch_findings(outcome: Outcome) -> list[str]:
    if not (near := close_to_default(outcome)):
        return [f"No design within the limits comes within {CLOSE:.0%} of the default's error."]
    found = []
    for name, words in MEASURES.items():
        sizes = {each.name: getattr(each.size, name) for each in outcome.designs}
        # One that was built is better evidence than an estimate.
        best = min([n for n in near if n.built] or near, key=lambda each: sizes[each.name])
        least, usual = sizes[best.name], sizes[outcome.default.name]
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


def exact_findings(outcome: Outcome) -> list[str]:
    if not (front := outcome.front):
        return ["No design for exact frames keeps to the limits."]
    extremes = {
        "The fewest bytes": min(front, key=lambda each: (each.frame_bytes, each.size.logic)),
        "The least logic": min(front, key=lambda each: each.size.logic),
        "The highest rate": min(front, key=lambda each: (each.size.cycles, each.size.logic)),
    }
    return [
        f"{what} for exact frames: {best.name}, with {best.frame_bytes:.1f} bytes a window, "
        f"{best.size.logic:,} cells and {best.size.cycles:,} cycles a reading "
        f"({best.row()['figures']})."
        for what, best in extremes.items()
    ]
