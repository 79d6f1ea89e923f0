"""What a file is, by its first bytes, and the files that it packs."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path, PurePath
from typing import IO

import polars as pl

from meterpress.base.errors import MeterpressError

Form = Enum("Form", "PARQUET ZIP GZIP WORKBOOK XML NEM JSON TEXT")
OPENING_BYTES = 1 << 16
LARGEST_WHOLE = 512 << 20
# Limits on what a file may expand to. Each ratio applies only above a size that is always read.
MOST_EXPANSION, _ALWAYS_UNPACKED = 200, 16 << 20
MOST_CELLS_A_BYTE, _ALWAYS_READ_CELLS = 200, 50_000_000
_MOST_NESTING = 3
UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")
# A 100 record or, where that is left out, a 200 record with its list of suffixes.
NEM_OPENING = re.compile(
    rb'(?im)^\W{0,9}100[" ]*([,;\t])[" ]*NEM(1[23])'
    rb'|\A\W{0,9}200[" ]*([,;\t])[\w" ]+\3[" ]*[a-z]\w[^\r\n]*[\r\n]+\W?300[" ]*\3[" ]*\d{8}'
)
# An object on the first or second line, as a log may start in mid-line; maybe after its MQTT topic.
_JSON_OPENING = re.compile(rb'\s*(\[\s*)?\{\s*["\\]|([^\n]*\n\s*)?([^\s,;"]+ )?\{"\w')
_MAGIC = {b"PAR1": Form.PARQUET, b"PK\x03\x04": Form.ZIP, b"\x1f\x8b": Form.GZIP}
_MAGIC[b"\xd0\xcf\x11\xe0"] = Form.WORKBOOK
# Hidden files, the locks of open workbooks, and what Spark and Hadoop leave beside their output.
_SCRATCH = re.compile(
    r"\.|~\$|__MACOSX$|_(temporary|SUCCESS|(common_|spark_)?metadata|delta_log)$"
    r"|_(started|committed)_"
)

PathOrBytes = Path | bytes


class NoReadings(MeterpressError):
    """A file or sheet holds something else. It is skipped if others beside it hold readings."""


def opened(file: PathOrBytes) -> IO[bytes]:
    return file.open("rb") if isinstance(file, Path) else io.BytesIO(file)


def opening_of(file: PathOrBytes) -> bytes:
    with opened(file) as stream:
        return stream.read(OPENING_BYTES)


def as_utf8(data: bytes) -> bytes:
    """From UTF-8, or from UTF-16 or Windows-1252, as Windows saves text."""
    if data.isascii():
        return data
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode()


def form_of(file: PathOrBytes, source: str) -> Form | None:
    """None for a format that holds no readings, such as a picture or a PDF."""
    opening = opening_of(file)
    for magic, form in _MAGIC.items():
        if opening.startswith(magic):
            is_xlsx = form == Form.ZIP and "xl/workbook.xml" in members(file, source)
            return Form.WORKBOOK if is_xlsx else form
    text = _ascii_part(opening)
    if b"\0" in text[:1024] or text.startswith(b"%PDF"):
        return None
    if _JSON_OPENING.match(text):
        return Form.JSON
    if text.lstrip().startswith(b"<"):
        return Form.XML
    return Form.NEM if NEM_OPENING.search(text[:1024]) else Form.TEXT


def _ascii_part(opening: bytes) -> bytes:
    if opening.startswith(UTF_16_MARKS):
        return opening[2:].replace(b"\0", b"")
    return opening.removeprefix(b"\xef\xbb\xbf")


def is_scratch(name: PurePath) -> bool:
    return any(map(_SCRATCH.match, name.parts))


def may_be_data(file: PathOrBytes, name: str, source: str, logs: bool = False) -> bool:
    """Text under another name than CSV's must have a cell that starts like a number.

    Only `logs` of packets may be JSON.
    """
    if (form := form_of(file, source)) != Form.TEXT:
        return form is not None and (logs or form != Form.JSON)
    text = _ascii_part(opening_of(file))
    if name.lower().endswith((".csv", ".tsv")):
        return bool(text.strip())
    return bool(re.search(rb"""[,;\t|]["' ]*[-+]?\.?\d""", text))


def members(file: PathOrBytes, source: str) -> list[str]:
    """The names of the files in a zip."""
    with _packed_errors(source), opened(file) as stream, zipfile.ZipFile(stream) as packed:
        return sorted(each.filename for each in packed.infolist() if not each.is_dir())


class Unpacker:
    """Unpacks one file. Everything in it, at any depth, counts against one size limit."""

    def __init__(self, source: str, size: int) -> None:
        self._source = source
        self._room = min(max(MOST_EXPANSION * size, _ALWAYS_UNPACKED), LARGEST_WHOLE)

    def files(self, file: PathOrBytes, depth: int = 0) -> Iterator[tuple[tuple[str, ...], bytes]]:
        """Each file that is not itself packed, under its name in each zip on the way to it."""
        form = form_of(file, self._source)
        if isinstance(file, bytes) and (
            form not in (Form.ZIP, Form.GZIP) or depth == _MOST_NESTING
        ):
            yield (), file
        elif form == Form.GZIP:
            with _packed_errors(self._source), opened(file) as stream, gzip.open(stream) as inner:
                data = self._read(inner)
            yield from self.files(data, depth + 1)
        else:
            for name, data in self.zipped(file):
                yield from (((name, *path), each) for path, each in self.files(data, depth + 1))

    def zipped(self, file: PathOrBytes) -> Iterator[tuple[str, bytes]]:
        with _packed_errors(self._source), opened(file) as stream, zipfile.ZipFile(stream) as zip_:
            for name in members(file, self._source):
                with zip_.open(name) as member:
                    yield name, self._read(member)

    def _read(self, stream: IO[bytes] | gzip.GzipFile) -> bytes:
        data = stream.read(self._room + 1)
        self._room -= len(data)
        if self._room < 0:
            raise MeterpressError(
                f"{self._source} unpacks to more than {MOST_EXPANSION} times its size or "
                f"{LARGEST_WHOLE >> 20} MB; if that is right, save its content as plain CSV"
            )
        return data


def scan_parquet(file: PathOrBytes, source: str) -> tuple[pl.LazyFrame, int]:
    """The table and its number of rows."""
    size = file.stat().st_size if isinstance(file, Path) else len(file)
    with polars_errors(source):
        table = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        rows, width = table.select(pl.len()).collect().item(), len(table.collect_schema())
    if rows * width > max(MOST_CELLS_A_BYTE * size, _ALWAYS_READ_CELLS):
        raise MeterpressError(
            f"{source} holds over {MOST_CELLS_A_BYTE} cells for each of its bytes, which no real "
            "readings do"
        )
    return table, rows


@contextmanager
def _packed_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise MeterpressError(f"{source} cannot be unpacked: {error}") from error


@contextmanager
def polars_errors(source: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise MeterpressError(f"{source} cannot be read: {reason}") from error
