"""Time stamps as microseconds, and as messages spell them."""

from collections.abc import Iterable

import polars as pl

SECOND = 1_000_000
DAY = 86_400 * SECOND


def zone_of(times: pl.Series) -> str | None:
    return getattr(times.dtype, "time_zone", None)


def to_stamps(microseconds: Iterable[int], zone: str | None, name: str = "time") -> pl.Series:
    return pl.Series(name, microseconds, pl.Int64).cast(pl.Datetime("us", zone), strict=False)


def spell(microseconds: int, zone: str | None) -> str:
    """A stamp as a message shows it."""
    return str(to_stamps([microseconds], zone)[0])


def spell_interval(microseconds: int) -> str:
    for unit, size in (("h", 3600 * SECOND), ("min", 60 * SECOND)):
        if microseconds % size == 0:
            return f"{microseconds // size} {unit}"
    return f"{microseconds / SECOND:g} s"
