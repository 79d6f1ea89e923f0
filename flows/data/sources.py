"""DATA as pieces to read. An archive is DATA too, with a piece for each of its row groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.readings.formats.files import Piece, Source, is_parquet, name_of, pieces_of
from meterpress.readings.formats.reader import read_piece
from meterpress.readings.ids import channel_of
from meterpress.readings.options import PIECE_READINGS, ReadOptions, listed
from meterpress.readings.raw import RawRows

# The codec is slow to import, so only an archive loads it.
if TYPE_CHECKING:
    from meterpress.codec.archive.file import ArchiveFile


@dataclass(frozen=True)
class Group:
    """A row group of an archive. `changed` tells a resumed job whether the file is as it was."""

    source: str
    path: Path
    number: int
    readings: int
    changed: int


def is_archive(path: object) -> bool:
    """Whether a file's Parquet footer can be read, and says that it is one."""
    if not isinstance(path, str | Path) or not Path(path).is_file() or not is_parquet(path):
        return False
    # Polars would take the characters of a pattern in the name for one.
    with Path(path).open("rb") as file:
        try:
            return "meterpress" in pl.read_parquet_metadata(file)
        except pl.exceptions.PolarsError, OSError:
            return False


def groups_of(file: ArchiveFile) -> list[Group]:
    path = Path(file.path)
    changed = path.stat().st_mtime_ns
    return [
        Group(str(path), path.resolve(), number, group["windows"] * file.grid.length, changed)
        for number, group in enumerate(file.groups)
    ]


def data_pieces(data: Source, readings: int = PIECE_READINGS) -> list[Piece | Group]:
    pieces: list[Piece | Group] = []
    for (path, source), own in groupby(pieces_of(data, readings), lambda n: (n.path, n.source)):
        if path and is_archive(path):
            from meterpress.codec.archive.file import ArchiveFile

            pieces += groups_of(ArchiveFile(source))
        else:
            pieces += own
    return pieces


@contextmanager
def naming_logs(data: Source) -> Iterator[None]:
    """If a log of packets is refused as readings, the message says what it is."""
    try:
        yield
    except MeterpressError:
        from meterpress.codec.packets.logs import holds_uplinks

        if not holds_uplinks(data):
            raise
        raise MeterpressError(
            f"{name_of(data)} is a log of packets; turn it into readings first, with meterpress "
            "decompress LOG --model MODEL -o TABLE"
        ) from None


def read_data(piece: Piece | Group, reading: ReadOptions) -> Iterator[RawRows]:
    if isinstance(piece, Piece):
        yield from read_piece(piece, reading)
        return
    from meterpress.codec.archive.file import ArchiveFile
    from meterpress.codec.archive.readings import Restored, raw_of

    archive = ArchiveFile(piece.path).read([piece.number])
    if chosen := listed(reading.channel):
        archive = archive.only(channel_of(archive.rows["meter"]).is_in(chosen))
    if reading.cumulative or reading.stamps == "end":
        raise MeterpressError(
            f"{piece.source} holds each interval's own reading, stamped at its start; leave "
            "--cumulative and --stamps out"
        )
    if len(archive.rows):
        yield raw_of(Restored.of(archive, piece.source), archive.channels, piece.source, reading)
