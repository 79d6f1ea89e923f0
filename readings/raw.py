"""Rows as a file states them, before anything that needs a meter's whole series."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.notes import Notes, merge_notes
from meterpress.readings.ids import by_text, new_categories

# Values of the column `edge`. A row without one is stamped at the start of its interval.
END, UNSURE = 1, 2


@dataclass(frozen=True)
class Metadata:
    """What holds for all the rows of a source. The unit "" means that none was stated.

    A source that was skipped entirely has no `units`, and only its `notes` matter.
    """

    source: str
    zone: str | None
    standard_offset: int = 0
    units: list[str] = field(default_factory=lambda: [""])
    channels: bool = False
    quality: bool = False
    layouts: list[str] = field(default_factory=list)
    notes: Notes = field(default_factory=dict)
    sampled: bool = False
    gap_totals: bool = False
    """Whether the source has that column, so that a register accounts for its energy."""

    @classmethod
    def merged(cls, parts: Sequence[Self], source: str) -> Self:
        notes = merge_notes(part.notes for part in parts)
        if not (parts := [part for part in parts if part.units]):
            message = f"{source} holds no readings, or none of a chosen --channel"
            for what, each in notes.items():
                message += f"; {what}: {', '.join(each['examples'][:5]) or each['count']}"
            raise MeterpressError(message)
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
            gap_totals=any(part.gap_totals for part in parts),
            layouts=union("layouts"),
            notes=notes,
        )


@dataclass(frozen=True)
class RawRows:
    """`rows` has `meter`, the categorical id of a series, and `time`.

    Readings have `value`. They have `unit` only where there are several, and any of these columns,
    in which null means that the file does not say:

    - `quality`: the file's own flag, as text.
    - `register`: the tariff, where several add up to one channel.
    - `edge`: `END` or `UNSURE`, where a stamp may not be its interval's start.
    - `again`: the second instant of a local stamp that happens twice.
    - `length`: the interval's length in microseconds, as Int64.
    - `delivery`: when the row was issued, in microseconds as Int64. A later one replaces it.
    - `cumulative`: true where the value is a register's total, whatever the options say.
    - `kind`, `max_error`, `gap_total`: meterpress's own columns; see `provenance.py`.
    """

    rows: pl.DataFrame
    meta: Metadata

    @classmethod
    def skipped(cls, source: str, notes: Notes) -> Self:
        """Stands for a file or sheet that gave no rows, so that the account can name it."""
        return cls(pl.DataFrame(), Metadata(source, None, units=[], notes=notes))

    @classmethod
    def joined(cls, parts: Sequence[Self], meta: Metadata) -> Self:
        """Concatenate the parts. `meta` is merged from theirs, and maybe from other partitions'."""
        ids = new_categories()
        tables = []
        parts = [part for part in parts if part.meta.units]
        for part in parts:
            rows = part.rows
            if len(parts) > 1:
                rows = rows.with_columns(by_text(rows["meter"], lambda each: each.cast(ids)))
            if len(meta.units) > len(part.meta.units) == 1:
                rows = rows.with_columns(unit=pl.lit(part.meta.units[0]))
            if meta.quality and not part.meta.quality:
                rows = rows.with_columns(quality=pl.lit(None, pl.String))
            tables.append(rows)
        return cls(pl.concat(tables, how="diagonal"), meta)

    @classmethod
    def gathered(cls, parts: Sequence[Self], source: str) -> Self:
        return cls.joined(parts, Metadata.merged([part.meta for part in parts], source))
