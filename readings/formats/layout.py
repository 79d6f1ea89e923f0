"""Which of a sheet's columns hold what."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from meterpress.readings.errors import MeterpressError, some
from meterpress.readings.formats import vocabulary as words
from meterpress.readings.formats.dates import CLOCK, clock_microseconds, has_date
from meterpress.readings.formats.headers import plain
from meterpress.readings.formats.sheets import Sheet
from meterpress.readings.options import Reading, listed
from meterpress.readings.raw import END, UNSURE
from meterpress.readings.stamps import DAY
from meterpress.readings.units import unit_in, without_unit

LONG, METERS, CHANNELS, SLOTS, STAMPS = (
    "a row a reading",
    "a column a meter",
    "a column a channel",
    "a row a day",
    "a column a stamp",
)
_MARKS = {"start": None, "end": END}
_SLOTS_A_DAY = (24, 48, 96, 144, 288)


@dataclass
class Layout:
    """`roles` and `values` are columns' places. With `SLOTS`, `slots` are times from midnight."""

    roles: dict[str, int] = field(default_factory=dict)
    values: list[int] = field(default_factory=list)
    shape: str = LONG
    slots: list[int] = field(default_factory=list)
    marks: int | None = None
    dates: str | None = None
    export: str | None = None


def layout_of(sheet: Sheet, reading: Reading) -> Layout:
    layout = Layout()
    for role, names in reading.column.items():
        places = [_named(sheet, name) for name in listed(names)]
        if role == "value":
            layout.values = places
        else:
            layout.roles[role] = places[-1]
    _take_export(sheet, layout, reading)
    for role, known in words.NAMES.items():
        if role != "time":
            _take(sheet, layout, role, known)
    if not layout.values:
        _find_series_across(sheet, layout)
    if layout.shape not in (SLOTS, STAMPS):
        _find_time(sheet, layout)
        _find_values(sheet, layout)
    layout.marks, layout.dates = (
        _MARKS.get(reading.stamps or "", layout.marks),
        reading.dates or layout.dates,
    )
    return layout


def direction_of(name: str) -> str | None:
    own = set(plain(name).split())
    return next((key for key, known in words.DIRECTIONS.items() if own & set(known)), None)


def _named(sheet: Sheet, name: str) -> int:
    if (at := sheet.find([name])) is None:
        raise MeterpressError(
            f"{sheet.source} has no column {name!r}; it has {some(sheet.names, 8)}"
        )
    return at


def _take(sheet: Sheet, layout: Layout, role: str, names: list[str]) -> bool:
    at = None if role in layout.roles else sheet.find(names)
    if at is None or at in layout.roles.values() or at in layout.values:
        return False
    layout.roles[role] = at
    return True


def _rest(sheet: Sheet, layout: Layout) -> list[int]:
    return [at for at in range(len(sheet.names)) if at not in layout.roles.values()]


def _take_export(sheet: Sheet, layout: Layout, reading: Reading) -> None:
    for export in words.EXPORTS:
        found = {role: sheet.find([name]) for role, name in export.columns.items()}
        if len(places := {role: at for role, at in found.items() if at is not None}) < len(found):
            continue
        if export.cumulative and not reading.cumulative:
            raise MeterpressError(f"{sheet.source} holds registers' totals; pass --cumulative")
        if "value" in places and not layout.values:
            layout.values = [places["value"]]
        layout.roles = {
            role: at for role, at in places.items() if role in words.NAMES
        } | layout.roles
        layout.export, layout.dates, layout.marks = export.name, export.dates, _MARKS[export.stamps]
        return


def _find_series_across(sheet: Sheet, layout: Layout) -> None:
    """Columns that are times of the day, numbered slots of it, or whole stamps."""
    rest = _rest(sheet, layout)
    names = pl.Series([sheet.names[at] for at in rest], dtype=pl.String)
    clocks = names.str.extract_groups(rf"^{CLOCK}(?P<until>\D+\d+\D\d\d.*)?$").struct.unnest()
    timed = clocks["hour"].is_not_null().arg_true()
    numbered = [at for at in rest if re.fullmatch(r"\D{0,12}\d{1,3}", sheet.names[at])]
    numbers = [int(re.sub(r"\D", "", sheet.names[at])) for at in numbered]
    counting = len(numbers) in _SLOTS_A_DAY and all(b == a + 1 for a, b in pairwise(numbers))
    dated = [at for at in rest if has_date(sheet.names[at]) and not sheet.names[at].isdigit()]
    if len(dated) > 1 and "meter" in layout.roles:
        layout.shape, layout.values, layout.marks = STAMPS, dated, UNSURE
    elif len(timed) >= 4 and not (slots := clock_microseconds(clocks[timed])).has_nulls():
        layout.shape, layout.values, layout.slots = SLOTS, [rest[n] for n in timed], slots.to_list()
        if clocks["until"].is_null().all() and layout.slots[0] and layout.slots[-1] % DAY == 0:
            layout.slots[-1], layout.marks = DAY, END
    elif counting and numbers[0] <= 1 and "date" in layout.roles and not _has_clock(sheet, layout):
        layout.shape, layout.values = SLOTS, numbered
        layout.slots = list(range(0, DAY, DAY // len(numbers)))
    if layout.shape == SLOTS and "date" not in layout.roles:
        layout.roles["date"] = (
            layout.roles.pop("time") if "time" in layout.roles else _dated_column(sheet, layout)
        )


def _has_clock(sheet: Sheet, layout: Layout) -> bool:
    """Then its numbered columns are meters."""
    dates = sheet.sample().to_series(layout.roles["date"])
    timed = dates.str.contains(r":\d\d").any() and not dates.str.contains("00:00(:00[.0]*)?$").all()
    return timed or sheet.find(words.NAMES["time"] + words.STARTS + words.ENDS) is not None


def _dated_column(sheet: Sheet, layout: Layout) -> int:
    sample = sheet.sample()
    dated = [
        at
        for at in _rest(sheet, layout)[:20]
        if at not in layout.values
        and any(map(has_date, sample.to_series(at).drop_nulls().str.strip_chars()[:1]))
    ]
    if len(dated) != 1:
        raise MeterpressError(
            f"{sheet.source}: it is unclear which of {some(sheet.names, 8)} holds the time; "
            "name it with --column time=NAME"
        )
    return dated[0]


def _find_time(sheet: Sheet, layout: Layout) -> None:
    if "time" in layout.roles:
        return
    tidy = all(sheet.find([name]) is not None for name in ("meter", "time", "value"))
    for known, marks in ((["time"] * tidy, None), (words.STARTS, None), (words.ENDS, END)):
        if _take(sheet, layout, "time", known):
            layout.marks = marks
            return
    layout.marks = UNSURE
    if not _take(sheet, layout, "time", words.NAMES["time"]) and "date" not in layout.roles:
        layout.roles["time"] = _dated_column(sheet, layout)


def _find_values(sheet: Sheet, layout: Layout) -> None:
    rest = [at for at in _rest(sheet, layout) if plain(sheet.names[at]) not in words.ENDS]
    if "meter" not in layout.roles and (at := sheet.find([words.WEAK_METER])) in rest:
        ids = sheet.sample().to_series(at)
        rest.remove(at)
        stamps = sheet.sample().to_series(layout.roles.get("time", layout.roles.get("date", 0)))
        if ids.is_duplicated().any() or stamps.is_duplicated().any():
            layout.roles["meter"] = at
    names = {at: plain(without_unit(sheet.names[at])) for at in rest}
    valued = [at for at in rest if names[at] in words.VALUES]
    directed = [at for at in rest if direction_of(names[at])]
    if layout.values or (own := [at for at in rest if names[at] == "value"]):
        layout.values = layout.values or own[:1]
    elif directed:
        layout.values = sorted({*valued, *directed})
    else:
        with_units = [at for at in rest if unit_in(sheet.names[at])]
        layout.values = valued or with_units or _numeric(sheet, rest)
        only = len(layout.values) == 1 and (valued or with_units or "meter" in layout.roles)
        if not only and layout.values and not valued and "meter" not in layout.roles:
            layout.shape = METERS
        elif not only:
            left = some([sheet.names[at] for at in rest] or sheet.names, 8)
            raise MeterpressError(
                f"{sheet.source}: it is unclear which of {left} "
                "holds the readings; name it with --column value=NAME, once for each channel"
            )
    if layout.shape == LONG and (len(layout.values) > 1 or layout.values[0] in directed):
        layout.shape = CHANNELS


def _numeric(sheet: Sheet, places: list[int]) -> list[int]:
    """A meter that was installed late starts empty. A column with no name numbers the rows."""
    sample = sheet.sample()
    wordy = (sample.to_series(at).str.contains(r"^\s*[^\W\d]{2}|\d:\d") for at in places)
    lacking = (sample.to_series(at).str.contains(r"(?i)^\s*(na|nu|no)") for at in places)
    return [
        at
        for at, words_, gaps in zip(places, wordy, lacking, strict=True)
        if sheet.names[at] and not (len(text := words_.filter(~gaps)) and text.all())
    ]
