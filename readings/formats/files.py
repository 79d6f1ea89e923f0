"""DATA as pieces of files, each small enough to read at once."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path, PurePath
from typing import Any

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.outputs import PathLike, refuse_url
from meterpress.readings.formats import contents
from meterpress.readings.formats.contents import Form, PathOrBytes, as_utf8, form_of, may_be_data
from meterpress.readings.formats.dates import has_date
from meterpress.readings.formats.naming import ids_of, stem_of
from meterpress.readings.options import PIECE_READINGS

Source = PathLike | pl.DataFrame | pl.LazyFrame

HEAD_LINES = 64
TIME_INDEX, METER_INDEX, OTHER_INDEX = "time index", "meter index", "unnamed index"
# Text has about this many bytes a reading: between a wide table's and a long one's.
_BYTES_A_READING = 12
_LONGEST_LINE = 16 << 20


def name_of(source: Source) -> str:
    """What a message calls the source."""
    return str(source) if isinstance(source, str | Path) else "the table"


def is_parquet(path: PathLike) -> bool:
    return contents.opening_of(Path(path)).startswith(b"PAR1")


@dataclass(frozen=True)
class Content:
    """A file, or a piece of one. `stem` names its meter where nothing else does.

    Text is in UTF-8, and `head` has the file's first lines. What is skipped has no `form`.
    """

    source: str
    stem: str
    form: Form | None
    data: bytes | pl.LazyFrame = field(default=b"", repr=False)
    head: bytes = field(default=b"", repr=False)
    continues: bool = False


@dataclass(frozen=True)
class Piece:
    """Rows of a Parquet file or bytes of any other, from `start` to `stop`; or a whole `table`.

    `changed` is the file's modification time, so that a resumed job notices new data. `stems` are
    the meter ids that its path gives, one for each file in a zip. A piece with neither `path` nor
    `table` stands for a file that is skipped. `logs` says that a packed file may be JSON.
    """

    source: str
    path: Path | None = None
    start: int = 0
    stop: int = 0
    readings: int = 0
    changed: int = 0
    table: pl.DataFrame | None = field(default=None, repr=False)
    stems: tuple[str, ...] = ("meter",)
    in_folder: bool = False
    logs: bool = False

    def read(self) -> bytes:
        assert self.path is not None
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(self.stop - self.start)

    def files(self, head_lines: int = HEAD_LINES) -> Iterator[Content]:
        """Its own content, or that of each file that it packs."""
        source, stem = self.source, self.stems[0]
        if self.table is not None:
            yield Content(source, stem, Form.PARQUET, self.table.lazy())
        elif self.path is None:
            yield Content(source, stem, None)
        elif (form := form_of(self.path, source)) in (Form.ZIP, Form.GZIP):
            yield from self._unpacked(self.path, form == Form.ZIP, head_lines)
        elif form == Form.PARQUET:
            table = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
            yield Content(source, stem, form, table.slice(self.start, self.stop - self.start))
        else:
            data = self.read()
            if self.start:
                head = as_utf8(_head(self.path, head_lines))
                yield Content(source, stem, form, as_utf8(data), head, continues=True)
            else:
                yield _content(source, stem, form, data, head_lines)

    def _unpacked(self, path: Path, zipped: bool, head_lines: int) -> Iterator[Content]:
        stems = dict(
            zip(contents.members(path, self.source) if zipped else [], self.stems, strict=False)
        )
        for names, data in contents.Unpacker(self.source, self.stop).files(path):
            source, name = "/".join([self.source, *names]), PurePath(*names)
            outer, inner = (stems[names[0]], names[1:]) if zipped else (self.stems[0], names)
            wanted = not contents.is_scratch(name) and may_be_data(
                data, name.name or ".csv", source, self.logs
            )
            form = form_of(data, source) if wanted else None
            stem = "/".join([outer, *map(stem_of, inner)])
            yield _content(source, stem, form, data, head_lines)


def _content(source: str, stem: str, form: Form | None, data: bytes, head_lines: int) -> Content:
    if form == Form.PARQUET:
        return Content(source, stem, form, contents.scan_parquet(data, source)[0])
    if form == Form.WORKBOOK:
        return Content(source, stem, form, data)
    if form in (Form.TEXT, Form.NEM, Form.XML, Form.JSON):
        return Content(source, stem, form, text := as_utf8(data), _head(text, head_lines))
    return Content(source, stem, None)


def _head(file: PathOrBytes, lines: int) -> bytes:
    with contents.opened(file) as stream:
        return b"".join(islice(iter(lambda: stream.readline(_LONGEST_LINE), b""), lines))


def files_of(data: PathLike) -> list[Path]:
    """The file itself, or those in a folder that may be data."""
    return [path for path, wanted in _listed(data) if wanted]


def _listed(data: PathLike, logs: bool = False) -> list[tuple[Path, bool]]:
    refuse_url(data)
    top = Path(data)
    return list(_walk(top, {top.resolve()}, logs)) if top.is_dir() else [(top, True)]


def _walk(folder: Path, seen: set[Path], logs: bool) -> Iterator[tuple[Path, bool]]:
    """Links are followed, but to no folder twice."""
    for path in sorted(folder.iterdir()):
        if contents.is_scratch(PurePath(path.name)):
            yield path, False
        elif path.is_dir() and path.resolve() not in seen:
            seen.add(path.resolve())
            yield from _walk(path, seen, logs)
        else:
            yield path, path.is_file() and may_be_data(path, path.name, str(path), logs)


def pieces_of(data: Source, readings: int = PIECE_READINGS, logs: bool = False) -> list[Piece]:
    """With `logs`, JSON is data too."""
    if not isinstance(data, str | Path):
        table = _in_polars(data)
        return [Piece(name_of(data), readings=len(table), changed=time.time_ns(), table=table)]
    top, listed = Path(data), _listed(data, logs)
    forms = {path: form_of(path, str(path)) for path, wanted in listed if wanted}
    stems, in_folder = _stems(top, forms), top.is_dir()
    pieces = []
    for path, form in forms.items():
        cuts, each = _cuts(path, form, readings)
        where, changed = path.resolve(), path.stat().st_mtime_ns
        for start, stop in pairwise(cuts):
            span = start, stop, round((stop - start) * each), changed
            pieces.append(Piece(str(path), where, *span, None, stems[path], in_folder, logs))
    return pieces + [Piece(str(path), in_folder=True) for path, wanted in listed if not wanted]


def _stems(top: Path, forms: dict[Path, Form | None]) -> dict[Path, tuple[str, ...]]:
    """A zip counts as a folder."""
    names = {}
    for path, form in forms.items():
        inside = contents.members(path, str(path)) if form == Form.ZIP else []
        names[path] = [path.relative_to(top) / each for each in inside or [""]]
    if forms.get(top, Form.ZIP) != Form.ZIP:
        return {top: (stem_of(top.name),)}
    every = [name for each in names.values() for name in each]
    ids = iter(ids_of(every, stem_of(top.absolute().name)))
    return {path: tuple(islice(ids, len(each))) for path, each in names.items()}


def _in_polars(table: Any) -> pl.DataFrame:
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if not hasattr(table, "reset_index"):
        return pl.DataFrame(table)
    # A pandas frame or series, whose index may hold the times and the meters.
    frame = table.to_frame(table.name or "value") if table.ndim == 1 else table
    names = frame.columns
    while names.nlevels > 1 and names.get_level_values(0).nunique() == 1:
        names = names.droplevel(0)
    frame = frame.set_axis([str(name) for name in names], axis="columns")
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        name = _level_name(values, frame.index.nlevels) if name is None else str(name)
        if name and name not in frame.columns:
            frame.insert(0, name, values)
    periods = (name for name, dtype in frame.dtypes.items() if dtype.name.startswith("period"))
    return pl.from_pandas(frame.assign(**{name: frame[name].dt.start_time for name in periods}))


def _level_name(values: Any, levels: int) -> str | None:
    """The column for an unnamed level of a pandas index. Integers only number the rows."""
    if values.dtype.kind in "iu":
        return None
    # Digits alone may be an id that only looks like a date.
    if any(has_date(text) and not text.isdigit() for text in map(str, values[:1])):
        return TIME_INDEX
    return METER_INDEX if levels > 1 else OTHER_INDEX


def _object_start(opening: bytes) -> bytes:
    """How each line that opens an outermost object starts, however the JSON is laid out."""
    first, _, rest = opening.strip().partition(b"\n")
    if not first.rstrip().endswith((b"[", b"{")) and rest.lstrip()[:1] != b'"':
        return b""
    indent = re.match(rb"[ \t]*", rest) if first.rstrip().endswith(b"[") else None
    return (indent[0] if indent else b"") + b"{"


def _cuts(path: Path, form: Form | None, readings: int) -> tuple[list[int], float]:
    """Where its pieces start and end, and about how many readings a row or a byte holds."""
    if form == Form.PARQUET:
        table, rows = contents.scan_parquet(path, str(path))
        width = max(sum(dtype.is_numeric() for dtype in table.collect_schema().dtypes()), 1)
        return [*range(0, max(rows, 1), max(readings // width, 1)), rows], width
    size = path.stat().st_size
    # A NEM12 block starts with a 200 record, and is parsed into far larger objects.
    start, each = (b"200", 1) if form == Form.NEM else (b"", 1 / _BYTES_A_READING)
    opening = contents.opening_of(path)
    if form == Form.JSON:
        start = _object_start(opening)
    if form not in (Form.TEXT, Form.NEM, Form.JSON) or opening.startswith(contents.UTF_16_MARKS):
        if size > contents.LARGEST_WHOLE:
            raise MeterpressError(
                f"{path} is over {contents.LARGEST_WHOLE >> 20} MB; split it, or save it as CSV "
                "in UTF-8"
            )
        return [0, size], 1 if form in (Form.ZIP, Form.GZIP, Form.WORKBOOK) else each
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
