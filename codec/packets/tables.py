"""A table of frames: meter, start, and payload in hex."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from meterpress.base.arrays import Longs
from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import zone_of
from meterpress.codec.archive.merging import overlapping
from meterpress.codec.archive.readings import Restored
from meterpress.codec.archive.rows import Archive
from meterpress.codec.coding import decode_all, explain, spans_of
from meterpress.codec.frames import Frames
from meterpress.quant.model import TAG_BITS, Model
from meterpress.quant.storage import model_hash
from meterpress.readings.columns import read_columns, read_starts
from meterpress.readings.formats.files import Piece
from meterpress.readings.ids import join_channels, new_categories
from meterpress.readings.raw import Metadata, RawRows
from meterpress.readings.tidy.conflicts import contradictions

_READINGS_A_PART = 1 << 22
# A few bytes can claim a long frame, and all of a series' readings are in memory together.
MOST_IN_LONG_FRAMES = 1 << 25


def sort_frames(raw: RawRows, by_tag: dict[int, Model]) -> tuple[list[Archive], pl.DataFrame]:
    """The good frames of each model, and the `meter`, `start` and `fault` of the rest.

    All are sorted by meter and start. A frame that was logged twice counts once. Good frames may
    still overlap, where their readings agree.
    """
    ids = pl.col("meter").cast(pl.String)
    rows = raw.rows.select(ids, pl.col("time").alias("start"), "payload")
    rows = rows.unique().sort("meter", "start", "payload")
    frames = Frames.from_series(rows["payload"].fill_null(b""))
    tags = _tags(frames)
    faults = np.full(len(rows), "", object)
    for row in np.flatnonzero(~np.isin(tags, list(by_tag))):
        known = " or ".join(map(str, by_tag))
        other = f"has the model tag {tags[row]}, not {known}; give the model that made it"
        faults[row] = "is empty" if tags[row] < 0 else other
    for tag, model in by_tag.items():
        own = Archive(model, rows.filter(tags == tag))
        faults[tags == tag] = _faults(own)
    faults[rows["payload"].is_null().to_numpy()] = "is not in hex"
    faults[(rows["meter"] == "").to_numpy()] = "has no meter"
    good = np.flatnonzero(faults == "")
    contradicting = good[_contradicting(rows[good], tags[good], by_tag)]
    faults[contradicting] = "overlaps another frame that differs"

    bad = faults != ""
    archives = [
        Archive(model, rows.filter((tags == tag) & ~bad), model.grid.unit, raw.meta.channels)
        for tag, model in by_tag.items()
    ]
    reasons = pl.Series("fault", faults[bad].tolist(), pl.String)
    return archives, rows["meter", "start"].filter(bad).with_columns(reasons)


def claimed_readings(payloads: pl.Series, by_tag: dict[int, Model]) -> Longs:
    """How many slots each frame's header says that it covers; 1 if its model is not known."""
    frames = Frames.from_series(payloads.fill_null(b""))
    tags, readings = _tags(frames), np.ones(len(frames), np.int64)
    for tag, model in by_tag.items():
        readings[tags == tag] = spans_of(model, frames.take(tags == tag)) * model.grid.length
    return readings


def _tags(frames: Frames) -> Longs:
    return np.where(frames.sizes > 0, frames.first_bytes.astype(int) % (1 << TAG_BITS), -1)


def _faults(archive: Archive) -> np.ndarray:
    """What is wrong with each of one model's frames, or "". They are decoded a part at a time."""
    model, frames, spans = archive.model, archive.frames, archive.spans
    faults, slots = np.full(len(spans), "", object), spans * model.grid.length
    part = (np.cumsum(slots) - slots) // _READINGS_A_PART
    for first, last in pairwise([*np.flatnonzero(np.diff(part, prepend=-1)), len(part)]):
        own = spans[first:last]
        found = decode_all(model, frames.part(slice(first, last)), own).faults
        found = np.maximum.reduceat(found, np.cumsum(own) - own)
        for at in found.nonzero()[0].tolist():
            faults[first + at] = explain(model, frames[first + at], found[at])
    long = pl.Series("long", np.where((spans > 1) & (faults == ""), slots, 0))
    so_far = archive.keys.with_columns(long).select(pl.col("long").cum_sum().over("meter"))
    faults[((long > 0) & (so_far["long"] > MOST_IN_LONG_FRAMES)).to_numpy()] = (
        f"takes its meter past {MOST_IN_LONG_FRAMES:,} readings in long frames; give fewer"
    )
    return faults


def models_by_tag(models: Sequence[Model]) -> dict[int, Model]:
    by_tag: dict[int, Model] = {}
    for model in models:
        if model_hash(by_tag.setdefault(model.tag, model)) != model_hash(model):
            raise MeterpressError(
                f"two different models have the tag {model.tag}, so their frames cannot be told "
                "apart; train with --tag to give each its own"
            )
    return by_tag


def read_frame_table(piece: Piece) -> Iterator[RawRows]:
    """A payload that is not in hex is null."""
    rows = read_columns(piece, ["meter", "start", "payload"], ["channel"])
    if rows.is_empty():
        return
    payload = rows["payload"].fill_null("")
    if payload.dtype != pl.Binary:
        digits = payload.str.replace_all(r"^(0[xX]|\\x)|[ :]", "")
        payload = digits.str.decode("hex", strict=False)
    times = read_starts(rows, None, None, piece.source)
    ids = join_channels(rows)["meter"].fill_null("").cast(new_categories())
    meta = Metadata(piece.source, zone_of(times), channels="channel" in rows.columns)
    yield RawRows(pl.DataFrame({"meter": ids, "time": times, "payload": payload}), meta)


def _contradicting(rows: pl.DataFrame, tags: np.ndarray, by_tag: dict[int, Model]) -> list[int]:
    """Both of two frames that differ on a slot or on the grid, since either may be wrong."""
    numbered = rows.with_row_index("frame")
    archives = [Archive(model, numbered.filter(tags == tag)) for tag, model in by_tag.items()]
    shared = [each.only(clash) for each, clash in zip(archives, overlapping(archives), strict=True)]
    if not (shared := [each for each in shared if len(each.rows)]):
        return []
    readings = pl.concat(
        each.readings(frame=each.rows["frame"]).with_columns(length=each.grid.interval)
        for each in (Restored.of(archive, "") for archive in shared)
    ).sort("meter", "time", "length")
    time, length = pl.col("time").to_physical(), pl.col("length")
    aligned = (time.diff() == 0) & (length.diff() == 0)
    misaligned = ((time.diff() < length.shift()) & ~aligned).over("meter").fill_null(False)
    off_grid = readings.filter(misaligned | misaligned.shift(-1))["frame"]
    differing = readings.join(contradictions(readings), ["meter", "time"], "semi")["frame"]
    return pl.concat([off_grid, differing]).unique().to_list()
