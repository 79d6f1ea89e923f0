"""The `decompress` job: an archive or a table of packets to readings."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from meterpress.codec.archive import Archive, is_archive, read_archive
from meterpress.codec.coding import decode_all, explain
from meterpress.codec.frames import NO_BOUND, BadFrame, Decoded
from meterpress.codec.packets import sort_packets
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model, model_hash
from meterpress.readings.columns import Source, is_parquet, name_of
from meterpress.readings.counts import to_values
from meterpress.readings.errors import MeterpressError
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.windows import Windows
from meterpress.readings.writer import check_extension, write_table

Models = Model | PathLike | Sequence[Model | PathLike] | None

_READINGS_A_PART = 1 << 21
_KINDS = pl.Enum(["sketch", "exact", "bounded"])
_MOST_NAMED = 10


class BadPackets(MeterpressError):
    """The other packets were decoded. `packets` has each bad one's `meter`, `start` and `fault`.

    From `decompress`, `readings` has the others' readings; from `decompress_to`, they are written.
    """

    def __init__(
        self, source: str, packets: pl.DataFrame, readings: pl.DataFrame | None = None
    ) -> None:
        named = (
            f"\n  meter {m!r} at {at}: it {fault}"
            for m, at, fault in packets.head(_MOST_NAMED).rows()
        )
        more = f"\n  and {len(packets) - _MOST_NAMED} more, which --json lists" * (
            len(packets) > _MOST_NAMED
        )
        super().__init__(
            f"{source}: {len(packets)} bad packet(s) were left out:{''.join(named)}{more}"
        )
        self.packets, self.readings = packets, readings
        self.result: dict[str, Any] = {}


def decompress(archive: Source, *, model: Models = None) -> pl.DataFrame:
    """The readings of an archive, or of a table of packets with their one or several models."""
    archives, bad = _open(archive, model)
    readings = pl.concat(_readings(*each) for each in _decoded(archives, name_of(archive)))
    if len(bad):
        raise BadPackets(name_of(archive), bad, readings)
    return readings


def decompress_to(
    archive: Source, output: PathLike, *, model: Models = None, totals: PathLike | None = None
) -> dict[str, Any]:
    """As `decompress`, but written part by part. `totals` is a table of each window's total."""
    for path in filter(None, (output, totals)):
        check_extension(path)
        check_output(path, archive, *_listed(model))
    if totals is not None and Path(totals).resolve() == Path(output).resolve():
        raise MeterpressError("--totals and -o name the same file")
    (archives, bad), sums = _open(archive, model), []

    def parts() -> Iterator[pl.DataFrame]:
        for windows, decoded in _decoded(archives, name_of(archive)):
            sums.extend([_totals(windows, decoded)] if totals else [])
            yield _readings(windows, decoded)

    frames = sum(len(each.frames) for each in archives)
    result = {"frames": frames, "readings": write_table(parts(), output), "table": str(output)}
    if totals is not None:
        write_table(sums, totals)
        result["totals"] = str(totals)
    if len(bad):
        error = BadPackets(name_of(archive), bad)
        error.result = result | {
            "bad_packets": bad.with_columns(pl.col("start").cast(pl.String)).to_dicts()
        }
        raise error
    return result


def open_archive(source: Source, models: Sequence[Model]) -> Archive:
    if not isinstance(source, str | Path) or not is_parquet(source):
        raise MeterpressError(f"{name_of(source)} is not an archive; anything else needs --model")
    archive = read_archive(source)
    if models and model_hash(archive.model) not in map(model_hash, models):
        raise MeterpressError(
            f"{source} was made with another model, which it holds; leave --model out to use that"
        )
    return archive


def _listed(models: Models) -> list[Model | PathLike]:
    return (
        []
        if models is None
        else [models]
        if isinstance(models, Model | str | Path)
        else list(models)
    )


def _open(source: Source, given: Models) -> tuple[list[Archive], pl.DataFrame]:
    models = list(map(load_meter_model, _listed(given)))
    if models and not is_archive(source):
        return sort_packets(source, models)
    return [open_archive(source, models)], pl.DataFrame()


def _decoded(archives: list[Archive], source: str) -> Iterator[tuple[Windows, Decoded]]:
    for archive in archives:
        grid = archive.model.grid
        for first in range(0, max(len(archive.frames), 1), size := _READINGS_A_PART // grid.length):
            keys, frames = (
                archive.keys[first : first + size],
                archive.frames.part(slice(first, first + size)),
            )
            decoded = decode_all(archive.model, frames)
            for row in decoded.faults.nonzero()[0][:1].tolist():
                raise BadFrame(row, explain(archive.model, frames[row], decoded.faults[row])).at(
                    keys, source
                )
            yield Windows(grid, keys, decoded.counts, decoded.missing), decoded


def _readings(windows: Windows, decoded: Decoded) -> pl.DataFrame:
    bounds = pl.Series(to_values(decoded.bounds, windows.grid.resolution))
    kinds = pl.Series(_KINDS.categories, dtype=_KINDS).gather(np.sign(decoded.bounds) + 1)
    return windows.to_table(
        kind=kinds, max_error=bounds.set(pl.Series(decoded.bounds == NO_BOUND), None)
    )


def _totals(windows: Windows, decoded: Decoded) -> pl.DataFrame:
    """The total is empty where a bounded frame does not carry it."""
    totals = pl.Series(to_values(decoded.totals, windows.grid.resolution))
    return windows.keys.with_columns(
        readings=np.count_nonzero(~decoded.missing, axis=1),
        total=totals.set(pl.Series(~decoded.has_total), None),
    )
