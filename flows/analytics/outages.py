"""Series whose readings begin after the data's start, or stop before its end."""

from collections import Counter
from typing import Any

import polars as pl

from meterpress.base.errors import CHANNEL_MARK, some
from meterpress.base.notes import MOST_EXAMPLES, Notes, note
from meterpress.base.options import Summary
from meterpress.readings.provenance import value_or_total
from meterpress.readings.table import Table

# Times at the end are negated, so that at either edge an outage runs from the least time on.
_EDGES = "start", "end"
_WORDS = {"start": "before a series' first reading", "end": "after a series' last reading"}
_NAMED = 5


def outage_facts(table: Table, estimates: pl.DataFrame, interval: int) -> dict[str, Any]:
    """A partition's part of `Outages`. Series whose readings reach equally far share an entry."""
    start = pl.col("time").to_physical()
    end = -(start + table.length.fill_null(interval))
    known = value_or_total(table.rows).is_not_null()
    rows = table.rows.lazy().select("meter", known=known, start=start, end=end)
    reach = rows.filter("known").group_by("meter").agg(pl.col(_EDGES).min()).collect()
    limits = rows.select(pl.col(_EDGES).min()).collect()
    filled = estimates.join(reach, "meter").select(
        "meter", start=start < pl.col("start"), end=start >= -pl.col("end")
    )
    series = reach.join(filled.group_by("meter").sum(), "meter", "left", suffix="_filled")
    series = series.with_columns(pl.col("meter").cast(pl.String)).fill_null(0)
    facts = {}
    for edge in _EDGES:
        names = pl.col("meter").sort().head(MOST_EXAMPLES)
        groups = series.group_by(edge, f"{edge}_filled").agg(pl.len(), names)
        facts[edge] = {"limit": limits[edge][0], "interval": interval, "groups": groups.rows()}
    return facts


class Outages:
    """Counts the readings missing at each edge, up to the first and last row of any partition."""

    def __init__(self, parts: list[dict[str, Any]]) -> None:
        self._counts = {edge: Counter[str]() for edge in _EDGES}
        self._names = dict[str, list[str]]()
        for edge, counts in self._counts.items():
            limit, unfilled = min(part[edge]["limit"] for part in parts), []
            for part in parts:
                for time, filled, count, names in part[edge]["groups"]:
                    if (slots := (time - limit) // part[edge]["interval"]) > 0:
                        counts.update(series=count, missing=count * slots, estimated=count * filled)
                        unfilled += [(filled - slots, name) for name in names if filled < slots]
            # The longest first.
            self._names[edge] = [name.replace(CHANNEL_MARK, " ") for _, name in sorted(unfilled)]

    def summary(self) -> Summary:
        rows = [{"at": edge, **counts} for edge, counts in self._counts.items() if counts]
        return {"outages": rows}

    def notes(self) -> Notes:
        notes: Notes = {}
        for edge, names in self._names.items():
            notes |= note(f"missing readings {_WORDS[edge]} not filled", self._left(edge), names)
        return notes

    def warnings(self) -> list[str]:
        return [
            f"{self._left(edge)} reading(s) at the {edge} of the data stay missing, in an outage "
            f"of meter {some(names[:_NAMED])}{' and others' if names[_NAMED:] else ''}"
            for edge, names in self._names.items()
            if names
        ]

    def _left(self, edge: str) -> int:
        return self._counts[edge]["missing"] - self._counts[edge]["estimated"]
