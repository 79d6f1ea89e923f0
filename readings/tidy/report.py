"""What tidying did to the rows, for the account, and how its messages name a row."""

from dataclasses import dataclass, field

import polars as pl

from meterpress.readings.errors import CHANNEL_MARK, MeterpressError
from meterpress.readings.notes import MOST_EXAMPLES, Notes, merge_notes, note

REPEATED = "repeated rows dropped"


@dataclass
class Report:
    source: str
    notes: Notes = field(default_factory=dict)

    def note(self, what: str, rows: pl.DataFrame) -> None:
        """Count these rows. `what` reads on from their number."""
        first = rows["meter", "time"].head(MOST_EXAMPLES).rows()
        examples = (f"{meter.replace(CHANNEL_MARK, ' ')} at {time}" for meter, time in first)
        self.notes = merge_notes([self.notes, note(what, len(rows), examples)])

    def refusal(self, message: str) -> MeterpressError:
        return MeterpressError(f"{self.source}: {message}")


def first_of(rows: pl.DataFrame) -> str:
    meter, time = rows["meter", "time"].row(0)
    return f"meter {meter!r} at {time}"
