"""What tidying did to the rows, for the account, and how its messages name a row."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from meterpress.base.errors import CHANNEL_MARK, MeterpressError
from meterpress.base.notes import MOST_EXAMPLES, Notes, merge_notes, note

REPEATED = "repeated rows dropped"


class Question(MeterpressError):
    """Only the user can say how to read the rows. `inspect` goes on with the options `assumed`."""

    def __init__(self, message: str, assumed: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.assumed = assumed or {}


@dataclass
class Report:
    """`faults` counts each series' register values that were not believed."""

    source: str
    notes: Notes = field(default_factory=dict)
    faults: Counter[str] = field(default_factory=Counter)

    def note(self, what: str, rows: pl.DataFrame) -> None:
        """Count these rows. `what` reads on from their number."""
        first = rows["meter", "time"].head(MOST_EXAMPLES).rows()
        examples = (f"{meter.replace(CHANNEL_MARK, ' ')} at {time}" for meter, time in first)
        self.notes = merge_notes([self.notes, note(what, len(rows), examples)])

    def refusal(self, message: str) -> MeterpressError:
        return MeterpressError(f"{self.source}: {message}")

    def question(self, message: str, **assumed: Any) -> Question:
        return Question(f"{self.source}: {message}", assumed)


def first_of(rows: pl.DataFrame) -> str:
    meter, time = rows["meter", "time"].row(0)
    return f"meter {meter!r} at {time}"
