"""DATA as pieces of files, each small enough to read at once, and the limits on them."""

import gzip
import re
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path
from typing import IO

import polars as pl

from meterpress.readings.errors import MeterpressError
from meterpress.readings.output import PathLike

Source = PathLike | pl.DataFrame

PIECE_READINGS = 4_000_000
HEAD_LINES = 64
# Text has about this many bytes a reading: between a wide table's and a long one's.
_BYTES_A_READING = 12
LARGEST_WHOLE, MOST_EXPANSION, _ALWAYS_UNPACKED = 512 << 20, 200, 16 << 20
MOST_CELLS_A_BYTE, _ALWAYS_READ_CELLS = 200, 50_000_000
_LONGEST_LINE = 16 << 20
_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".parquet", ".xlsx", ".xml", ".gz", ".zip"}
NEM_OPENING = rb'(?im)^\W*100[" ]*([,;\t])[" ]*NEM(1[23])'
_PACKED = (b"PK\x03\x04", b"\x1f\x8b")


def name_of(source: Source) -> str:
    """What a message calls the source."""
    return str(source) if isinstance(source, str | Path) else "the table"


def is_parquet(path: PathLike) -> bool:
    return _opening(Path(path)).startswith(b"PAR1")


@dataclass(frozen=True)
class Piece:
    """Rows of a Parquet file or bytes of any other, from `start` to `stop`; or a whole `table`.

    `changed` tells a resumed job whether it is the piece that it was; a table never is.
    """

    source: str
    path: Path | None = None
    start: int = 0
    stop: int = 0
    readings: int = 0
    changed: int = 0
    table: pl.DataFrame | None = field(default=None, repr=False)

    @property
    def is_text(self) -> bool:
        return self.path is not None and not is_parquet(self.path)

    def contents(self) -> Iterator[tuple[str, bytes, bytes]]:
        """Of each file that it is or packs: the name, the first lines, and this piece's bytes."""
        assert self.path is not None
        if (opening := _opening(self.path)).startswith(_PACKED) and not self.is_workbook:
            for name, data in self.unpacked(opening.startswith(_PACKED[1])):
                if Path(name).suffix.lower() in _SUFFIXES or name == self.path.stem:
                    yield name, b"\n".join(data.split(b"\n", HEAD_LINES)[:HEAD_LINES]), data
            return
        with self.path.open("rb") as file:
            head = b"".join(islice(iter(lambda: file.readline(_LONGEST_LINE), b""), HEAD_LINES))
            file.seek(self.start)
            yield self.path.name, head, file.read(self.stop - self.start)

    @property
    def is_workbook(self) -> bool:
        if self.path is None or not zipfile.is_zipfile(self.path):
            return False
        with self._packed_errors(), zipfile.ZipFile(self.path) as packed:
            return "xl/workbook.xml" in packed.namelist()

    def unpacked(self, gzipped: bool = False) -> Iterator[tuple[str, bytes]]:
        assert self.path is not None
        room = min(max(MOST_EXPANSION * self.stop, _ALWAYS_UNPACKED), LARGEST_WHOLE)

        def read(file: IO[bytes] | gzip.GzipFile) -> bytes:
            nonlocal room
            if (room := room - len(data := file.read(room + 1))) < 0:
                raise MeterpressError(
                    f"{self.source} unpacks to more than {MOST_EXPANSION} times its size or "
                    f"{LARGEST_WHOLE >> 20} MB; if that is right, save its content as plain CSV"
                )
            return data

        with self._packed_errors():
            if gzipped:
                with gzip.open(self.path) as file:
                    yield self.path.stem, read(file)
                return
            with zipfile.ZipFile(self.path) as packed:
                for name in sorted(packed.namelist()):
                    if not any(part.startswith((".", "__MACOSX")) for part in Path(name).parts):
                        with packed.open(name) as member:
                            yield name, read(member)

    @contextmanager
    def _packed_errors(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
            raise MeterpressError(f"{self.source} cannot be unpacked: {error}") from error


def files_of(data: PathLike) -> list[Path]:
    """A folder's hidden files, and the lock files of open workbooks, are left out."""
    if not (folder := Path(data)).is_dir():
        return [folder]
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    ]


def pieces_of(data: Source, readings: int = PIECE_READINGS) -> list[Piece]:
    if not isinstance(data, str | Path):
        table = pl.DataFrame(data)
        return [Piece(name_of(data), readings=len(table), changed=time.time_ns(), table=table)]
    pieces = []
    for path in files_of(data):
        cuts, each = _cuts(path, readings)
        where, changed = path.resolve(), path.stat().st_mtime_ns
        pieces += [
            Piece(str(path), where, start, stop, round((stop - start) * each), changed)
            for start, stop in pairwise(cuts)
        ]
    return pieces


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)


def is_xml(head: bytes) -> bool:
    return head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<")


def is_nem(head: bytes) -> bool:
    return bool(re.search(NEM_OPENING, head[:1024]))


def _cuts(path: Path, readings: int) -> tuple[list[int], float]:
    """Where its pieces start and end, and about how many readings a row or a byte holds."""
    opening, size = _opening(path), path.stat().st_size
    if opening.startswith(b"PAR1"):
        return _parquet_cuts(path, size, readings)
    if opening.startswith(_PACKED) or is_xml(opening):
        if size > LARGEST_WHOLE:
            raise MeterpressError(f"{path} is over {LARGEST_WHOLE >> 20} MB; split it, or use CSV")
        return [0, size], 1 / _BYTES_A_READING if is_xml(opening) else 1
    # A NEM12 block starts with a 200 record, and is parsed into far larger objects.
    start, each = (b"200", 1) if is_nem(opening) else (b"", 1 / _BYTES_A_READING)
    cuts = [0]
    with path.open("rb") as file:
        for _ in range(HEAD_LINES if size > readings / each else 0):
            file.readline(_LONGEST_LINE)
        while (goal := max(cuts[-1] + round(readings / each), file.tell())) < size:
            file.seek(goal)
            file.readline()
            while (line := file.readline()) and not line.startswith(start):
                pass
            cuts.append(file.tell() - len(line))
    return sorted({*cuts, size}) if size else [0, 0], each


def _parquet_cuts(path: Path, size: int, readings: int) -> tuple[list[int], float]:
    with polars_errors(str(path)):
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        rows, types = table.select(pl.len()).collect().item(), table.collect_schema().dtypes()
    if rows * len(types) > max(MOST_CELLS_A_BYTE * size, _ALWAYS_READ_CELLS):
        raise MeterpressError(
            f"{path} holds over {MOST_CELLS_A_BYTE} cells for each of its bytes, which no real "
            "readings do"
        )
    each = max(sum(dtype.is_numeric() for dtype in types), 1)
    return [*range(0, max(rows, 1), max(readings // each, 1)), rows], each


@contextmanager
def polars_errors(source: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise MeterpressError(f"{source} cannot be read: {reason}") from error
