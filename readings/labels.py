"""Class labels, by meter or by window."""

from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.base.arrays import Mask
from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import zone_of
from meterpress.readings.columns import read_columns, read_starts
from meterpress.readings.formats.files import Source, name_of, pieces_of
from meterpress.readings.formats.headers import plain
from meterpress.readings.ids import join_channels, meter_of

UNLABELLED = -1


def mostly_missing(missing: Mask) -> Mask:
    """Windows with more gaps than readings, which neither get a label nor teach one."""
    return 2 * np.count_nonzero(missing, axis=1) > missing.shape[1]


def labelled_meters(labels: Source | None, column: str | None) -> list[str]:
    if labels is None and column is None:
        return []
    if labels is None or column is None:
        raise MeterpressError("--labels names the file and --label its column; give both")
    return _label_rows(labels, column)["meter"].unique().to_list()


def _label_rows(labels: Source, column: str) -> pl.DataFrame:
    """`meter`, `label`, and maybe `channel` and `start`, of the rows that have a label."""
    if plain(column) in ("meter", "channel", "start"):
        raise MeterpressError(f"--label names the column of classes, which is not {column!r}")
    pieces = (read_columns(n, ["meter", column], ["channel", "start"]) for n in pieces_of(labels))
    rows = pl.concat(pieces, how="diagonal_relaxed").drop_nulls(["meter", column])
    if rows.is_empty():
        raise MeterpressError(f"{name_of(labels)} has no labels in its column {column!r}")
    text = pl.col(column).cast(pl.String).str.normalize().str.replace_all("\u00a0", " ")
    return rows.with_columns(text).rename({column: "label"})


def read_labels(
    labels: Source,
    column: str,
    keys: pl.DataFrame,
    dates: str | None = None,
    missing: Mask | None = None,
) -> tuple[list[str], NDArray[np.int64]]:
    """The class names, and the class of each window in `keys` (`UNLABELLED` if it has none).

    Given the windows' `missing` readings, one that is mostly missing has none.
    """
    source, rows = name_of(labels), _label_rows(labels, column)
    if "channel" not in rows.columns:
        keys = keys.with_columns(meter_of(keys["meter"]))
    rows = join_channels(rows)
    on = ["meter"]
    if "start" in rows.columns:
        zone = zone_of(keys["start"])
        starts = read_starts(rows, zone, dates, source)
        if zone_of(starts) != zone:
            raise MeterpressError(f"{source}: its stamps have a zone, but the readings' do not")
        rows = rows.with_columns(start=starts)
        on.append("start")
    rows = rows.unique(maintain_order=True)
    if not (clash := rows.filter(pl.struct(on).is_duplicated())).is_empty():
        raise MeterpressError(f"{source}: meter {clash['meter'][0]!r} has two different labels")
    if "start" in on:
        rows = _at_window_starts(rows, keys)
    found = keys.join(rows, on=on, how="left", maintain_order="left")["label"]
    if missing is not None and found.count():
        found = found.set(pl.Series(mostly_missing(missing)), None)
        if not found.count():
            raise MeterpressError(
                f"every window that {source} labels is mostly missing; try a shorter --window"
            )
    classes = found.drop_nulls().unique().sort().to_list()
    if not classes:
        raise MeterpressError(
            f"{source} labels none of the readings: it names meter {rows['meter'][0]!r}, "
            f"and they start with meter {keys['meter'][0]!r} at {keys['start'][0]}"
        )
    _refuse_two_spellings(classes, source)
    codes = found.cast(pl.Enum(classes)).to_physical().cast(pl.Int64).fill_null(UNLABELLED)
    return classes, codes.to_numpy()


def _at_window_starts(rows: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """In summer, windows start at 01:00 local time. Move labels stamped at midnight to them."""
    if zone_of(keys["start"]) is None:
        return rows
    start = pl.col("start")
    moved = rows.join(keys, on=["meter", "start"], how="anti")
    moved = moved.with_columns(start + start.dt.dst_offset().cast(pl.Duration("us")))
    return pl.concat([rows, moved]).unique(["meter", "start"], keep="first", maintain_order=True)


def _refuse_two_spellings(classes: list[str], source: str) -> None:
    seen: dict[str, str] = {}
    for name in classes:
        if (other := seen.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            raise MeterpressError(f"{source} has both {other!r} and {name!r}; use one spelling")
