"""The error that names the rows which `decompress` left out."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import polars as pl
import polars.selectors as cs

from meterpress.base.errors import MeterpressError
from meterpress.readings.formats.files import Piece, is_parquet
from meterpress.readings.ids import meter_of, split_channels

_MOST_NAMED = 10


class BadPackets(MeterpressError):
    """The other rows were decoded. `packets` has each bad one's `meter` and `fault`.

    For a log it also has the `file` and the `line`, or row; for a table of frames, the `start`.
    From `decompress`, `readings` has the others' readings; from `decompress_to`, they are written.
    """

    def __init__(self, opening: str, lines: list[str], packets: pl.DataFrame) -> None:
        if len(packets) > len(lines):
            lines = [*lines, f"and {len(packets) - len(lines)} more, which --json lists"]
        super().__init__("\n  ".join([opening, *lines]))
        self.packets = packets
        self.readings: pl.DataFrame | None = None
        self.result: dict[str, Any] = {}

    @classmethod
    def of_frames(cls, source: str, bad: pl.DataFrame) -> Self:
        named = bad[:_MOST_NAMED].rows()
        lines = [f"meter {meter!r} at {start}: it {fault}" for meter, start, fault in named]
        channels = (meter_of(bad["meter"]) != bad["meter"]).any()
        opening = f"{source}: {len(bad)} bad frame(s) were left out:"
        return cls(opening, lines, split_channels(bad, channels))

    @classmethod
    def of_log(
        cls, source: str, bad: pl.DataFrame, pieces: Sequence[Piece], wrong_model: bool
    ) -> Self:
        """`bad` has each one's place as `read_log` gives it."""
        bad = bad.sort("piece", "member", "line")
        last = {pieces[number].path: number for number in bad["piece"].unique().sort()}
        names = pl.Series([each.source for each in pieces]).gather(bad["piece"])
        packets = bad.select(
            file=names + bad["member"],
            line=bad["line"] + _lines_before(pieces, last).gather(bad["piece"]),
            meter=pl.col("meter").replace("", None),
            fault="fault",
        )
        lines = []
        for number, (file, line, meter, fault) in zip(
            bad["piece"], packets[:_MOST_NAMED].rows(), strict=False
        ):
            place = f"{'row' if _has_rows(pieces[number].path) else 'line'} {line}"
            place = place if file == source else f"{file}, {place}"
            lines.append(place + (f", meter {meter!r}" if meter else "") + f": it {fault}")
        opening = f"{len(bad)} bad packet(s) were left out:"
        if wrong_model:
            opening = (
                "no packet could be decoded, so the model is probably wrong; give the one that the "
                "meters' firmware was generated from:"
            )
        return cls(f"{source}: {opening}", lines, packets)

    def after(self, result: dict[str, Any]) -> Self:
        """Keeps the summary of what was written, for the command line."""
        listing = self.packets.with_columns(cs.temporal().cast(pl.String)).to_dicts()
        self.result = result | {"bad_packets": listing}
        return self


def _has_rows(path: Path | None) -> bool:
    return path is None or is_parquet(path)


def _lines_before(pieces: Sequence[Piece], last: dict[Path | None, int]) -> pl.Series:
    """In each piece's file. They are counted only as far as the `last` piece that is asked for."""
    lines, before = defaultdict[Path | None, int](int), []
    for number, piece in enumerate(pieces):
        before.append(lines[piece.path])
        if piece.path and number < last.get(piece.path, 0):
            if _has_rows(piece.path):
                lines[piece.path] = piece.stop
            else:
                lines[piece.path] += piece.read().count(b"\n")
    return pl.Series(before, dtype=pl.Int64)
