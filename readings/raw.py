"""Rows as a file states them, before anything that needs a meter's whole series."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from meterpress.readings.errors import MeterpressError
from meterpress.readings.ids import by_text, new_categories

# In the column `marks`: what a stamp marks. A row without it has its interval's start.
END, UNSURE = 1, 2


@dataclass(frozen=True)
class Facts:
    """What holds for all the rows. The unit "" is one that nobody stated."""

    source: str
    zone: str | None
    standard_offset: int = 0
    units: list[str] = field(default_factory=lambda: [""])
    channels: bool = False
    quality: bool = False
    layouts: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    sampled: bool = False

    @classmethod
    def merged(cls, parts: Sequence[Self], source: str) -> Self:
        if not parts:
            raise MeterpressError(f"{source} holds no readings, or none of a chosen --channel")
        for part in parts:
            if part.zone != parts[0].zone:
                raise MeterpressError(
                    f"{parts[0].source} and {part.source} differ in time zone; pass --timezone"
                )

        def union(name: str) -> list[str]:
            return sorted({each for part in parts for each in getattr(part, name)})

        return replace(
            parts[0],
            source=source,
            standard_offset=min(part.standard_offset for part in parts),
            units=union("units"),
            channels=any(part.channels for part in parts),
            quality=any(part.quality for part in parts),
            sampled=any(part.sampled for part in parts),
            layouts=union("layouts"),
            ignored=union("ignored"),
        )


@dataclass(frozen=True)
class Raw:
    """`rows` has `meter`, the categorical id of a series, and `time`.

    Readings have `value`, and may have `register`, `quality`, `marks` and `again`. They have `unit`
    only where there are several.
    """

    rows: pl.DataFrame
    facts: Facts

    @classmethod
    def joined(cls, parts: Sequence[Self], facts: Facts) -> Self:
        """`facts` are theirs merged, maybe with those of further rows."""
        ids, tables = new_categories(), []
        for part in parts:
            rows = part.rows
            if len(parts) > 1:
                rows = rows.with_columns(by_text(rows["meter"], lambda each: each.cast(ids)))
            if len(facts.units) > len(part.facts.units) == 1:
                rows = rows.with_columns(unit=pl.lit(part.facts.units[0]))
            if facts.quality and not part.facts.quality:
                rows = rows.with_columns(quality=pl.lit(None, pl.String))
            tables.append(rows)
        return cls(pl.concat(tables, how="diagonal"), facts)

    @classmethod
    def gathered(cls, parts: Sequence[Self], source: str) -> Self:
        return cls.joined(parts, Facts.merged([part.facts for part in parts], source))
