"""Counts of what was skipped, replaced or estimated, as plain JSON so that they cross machines."""

from collections.abc import Iterable
from typing import TypedDict

MOST_EXAMPLES = 20


class Note(TypedDict):
    count: int
    examples: list[str]


Notes = dict[str, Note]
"""By what happened, in words that follow a count, such as "rows of totals skipped"."""


def note(what: str, count: int, examples: Iterable[str] = ()) -> Notes:
    """No note at all if `count` is 0."""
    return (
        {what: {"count": int(count), "examples": list(examples)[:MOST_EXAMPLES]}} if count else {}
    )


def note_names(what: str, names: Iterable[str]) -> Notes:
    """For columns and files, which are all listed, and count once however many pieces name them."""
    listed = list(dict.fromkeys(names))
    return {what: {"count": 0, "examples": listed}} if listed else {}


def merge_notes(parts: Iterable[Notes]) -> Notes:
    counts: dict[str, int] = {}
    examples: dict[str, dict[str, None]] = {}
    for part in parts:
        for what, each in part.items():
            counts[what] = counts.get(what, 0) + each["count"]
            examples.setdefault(what, {}).update(dict.fromkeys(each["examples"]))
    return {
        what: {"count": count, "examples": list(examples[what])[: MOST_EXAMPLES if count else None]}
        for what, count in counts.items()
    }
