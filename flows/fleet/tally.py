"""A job's counts, added up over its parts."""

from collections import Counter
from typing import Any

import polars as pl

from meterpress.flows.fleet.job import TaskResult
from meterpress.readings.ids import meter_of
from meterpress.readings.table import Table
from meterpress.readings.tidy.report import REPEATED


class JobCounts:
    """Sums the counts of results in order. A meter that two neighbours share counts once."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.last: dict[str, Any] = {}

    @staticmethod
    def facts(series: pl.Series, counts: dict[str, int]) -> dict[str, Any]:
        """The facts that a task's result needs for `add`."""
        meters = meter_of(series.unique().cast(pl.String))
        ends = [meters.min(), meters.max()]
        return {"counts": {"meters": meters.n_unique(), **counts}, "ends": ends}

    def add(self, part: TaskResult) -> TaskResult:
        self.counts.update(part.facts["counts"])
        if self.last and self.last["ends"][1] == part.facts["ends"][0]:
            self.counts["meters"] -= 1
        self.last = part.facts
        return part


def count_readings(table: Table) -> dict[str, int]:
    repeated = table.notes[REPEATED]["count"] if REPEATED in table.notes else 0
    return {"readings": table.rows["value"].count(), "repeated_rows": repeated}
