"""Which of a sheet's columns hold what."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from meterpress.base.errors import MeterpressError, some
from meterpress.base.stamps import DAY
from meterpress.readings.formats import vocabulary as words
from meterpress.readings.formats.contents import NoReadings
from meterpress.readings.formats.dates import CLOCK, clock_microseconds, has_date
from meterpress.readings.formats.meanings import edge_of, meaning_of, words_of
from meterpress.readings.formats.sheets import Sheet
from meterpress.readings.formats.values import find_values
from meterpress.readings.options import ReadOptions, listed
from meterpress.readings.raw import END, UNSURE

LONG = "a row a reading"
METERS = "a column a meter"
CHANNELS = "a column a channel"
SLOTS = "a row a day"
STAMPS = "a column a stamp"
_EDGES = {"start": None, "end": END, None: UNSURE}
# From the number of intervals in a day, even one of 25 hours, to that in a usual day.
SLOTS_A_DAY = {n: n for n in (24, 48, 96, 144, 288)} | {25: 24, 50: 48, 100: 96, 150: 144, 300: 288}
# What a column's cells look like.
_DATE, _CLOCK, _STAMP = "date", "clock", "stamp"
_COLUMNS_LOOKED_AT = 20


@dataclass
class Layout:
    """`roles` and `values` hold column positions. `edge` is `END` or `UNSURE`, as in `RawRows`.

    With `SLOTS`, `slots` are times from midnight, and `numbered` if the header only counts them.
    """

    roles: dict[str, int] = field(default_factory=dict)
    values: list[int] = field(default_factory=list)
    shape: str = LONG
    slots: list[int] = field(default_factory=list)
    numbered: bool = False
    edge: int | None = None
    dates: str | None = None
    export: str | None = None


def layout_of(sheet: Sheet, reading: ReadOptions) -> Layout:
    layout = Layout()
    for role, names in (reading.column or {}).items():
        places = [_named(sheet, name, role) for name in listed(names)]
        if role == "value":
            layout.values = places
        else:
            layout.roles[role] = places[-1]
    _take_export(sheet, layout, reading)
    for role in ("channel",) if reading.wide else ("meter", "channel"):
        _take(sheet, layout, role, words.NAMES[role])
    _take_date(sheet, layout, reading)
    if not layout.values and not reading.wide:
        _find_series_across(sheet, layout)
    if layout.shape not in (SLOTS, STAMPS):
        edge = _find_time(sheet, layout, reading)
        layout.edge = layout.edge if layout.export else edge
        if reading.stamps != "end" and layout.edge != END:
            _find_end(sheet, layout)
        _find_values(sheet, layout, reading)
    _take_beside_values(sheet, layout)
    if reading.stamps:
        layout.edge = _EDGES[reading.stamps]
    layout.dates = reading.dates or layout.dates
    return layout


def _named(sheet: Sheet, name: str, role: str) -> int:
    """By its name, or by its position from 1. With # before it, a number is always a position."""
    position = re.fullmatch(r"(?:.* )?#(\d+)|(\d+)", name)
    at = None if position and name not in sheet.names else sheet.find([name], role)
    if at is None and position and 0 < int(position[1] or position[2]) <= len(sheet.names):
        at = int(position[1] or position[2]) - 1
    if at is None:
        raise (MeterpressError if _looks(sheet, Layout()) else NoReadings)(
            f"{sheet.source} has no column {name!r}; it has {some(sheet.names, 8)}; if these are "
            "not its header, pass --header-row N"
        )
    return at


def _take(sheet: Sheet, layout: Layout, role: str, names: list[str]) -> bool:
    at = None if role in layout.roles else sheet.find(names, role)
    if at is None or at in layout.roles.values() or at in layout.values:
        return False
    layout.roles[role] = at
    return True


def _rest(sheet: Sheet, layout: Layout) -> list[int]:
    taken = {*layout.roles.values(), *layout.values}
    return [at for at in range(len(sheet.names)) if at not in taken]


def _looks(sheet: Sheet, layout: Layout) -> dict[int, str]:
    """The columns without a role whose cells are dates, times of day or both."""
    places = _rest(sheet, layout)[:_COLUMNS_LOOKED_AT]
    return {at: look for at in places if (look := _look(sheet, at))}


def _look(sheet: Sheet, at: int) -> str | None:
    cells = sheet.sample.to_series(at)
    first = next(iter(cells.filter(cells.str.contains(r"\d"))), "")
    if has_date(first):
        timed = cells.str.contains(r"\d[:h]\d\d|\d{10}|[ T]\d\d?\.\d\d$").any()
        return _STAMP if timed else _DATE
    return _CLOCK if re.match(r"\d\d?:\d\d", first) else None


def _has_times(sheet: Sheet, at: int) -> bool:
    """A spreadsheet writes a date as its midnight."""
    midnights = sheet.sample.to_series(at).str.contains(r"[ T]00:00(:00[.0]*)?$|^\D*$")
    return _look(sheet, at) in (_STAMP, _CLOCK) and not midnights.all()


def _take_export(sheet: Sheet, layout: Layout, reading: ReadOptions) -> None:
    for export in words.EXPORTS:
        found = {role: sheet.find([name], role) for role, name in export.columns.items()}
        if len(places := {role: at for role, at in found.items() if at is not None}) < len(found):
            continue
        if export.cumulative and not reading.cumulative:
            raise MeterpressError(f"{sheet.source} holds registers' totals; pass --cumulative")
        if "value" in places and not layout.values:
            layout.values = [places["value"]]
        roles = {role: at for role, at in places.items() if role not in ("value", "register")}
        layout.roles = roles | layout.roles
        layout.export, layout.dates, layout.edge = export.name, export.dates, _EDGES[export.stamps]
        return


def _take_date(sheet: Sheet, layout: Layout, reading: ReadOptions) -> None:
    """A column called Day or Data may hold readings."""
    if _take(sheet, layout, "date", words.NAMES["date"]) and not reading.dates:
        at = layout.roles["date"]
        if words_of(sheet.names[at]) in (["day"], ["data"]) and not _look(sheet, at):
            del layout.roles["date"]


def _find_series_across(sheet: Sheet, layout: Layout) -> None:
    """Columns that are times of the day, numbered slots of it, or whole stamps."""
    rest = _rest(sheet, layout)
    names = pl.Series([sheet.names[at] for at in rest], dtype=pl.String)
    clocks = names.str.extract_groups(rf"^{CLOCK}(?P<until>\D+\d+\D\d\d.*)?$").struct.unnest()
    timed = clocks["hour"].is_not_null().arg_true()
    numbered = [at for at in rest if re.fullmatch(r"[^\d#]{0,12}\d{1,3}", sheet.names[at])]
    numbers = [int(re.sub(r"\D", "", sheet.names[at])) for at in numbered]
    counting = len(numbers) in SLOTS_A_DAY and all(b == a + 1 for a, b in pairwise(numbers))
    dated = [at for at in rest if has_date(sheet.names[at]) and not sheet.names[at].isdigit()]
    if len(dated) > 1 and "meter" in layout.roles:
        layout.shape, layout.values, layout.edge = STAMPS, dated, UNSURE
    elif len(timed) >= 4 and not (slots := clock_microseconds(clocks[timed])).has_nulls():
        layout.shape, layout.values, layout.slots = SLOTS, [rest[n] for n in timed], slots.to_list()
        if clocks["until"].is_null().all() and layout.slots[0] and layout.slots[-1] % DAY == 0:
            layout.slots[-1], layout.edge = DAY, END
    elif counting and numbers[0] <= 1 and "date" in layout.roles and not _has_clock(sheet, layout):
        step = DAY // SLOTS_A_DAY[len(numbers)]
        layout.shape, layout.values, layout.numbered = SLOTS, numbered, True
        layout.slots = [step * slot for slot in range(len(numbers))]
    if layout.shape == SLOTS and "date" not in layout.roles:
        if "time" not in layout.roles:
            layout.roles["time"] = _only(sheet, list(_looks(sheet, layout)), "date")
        layout.roles["date"] = layout.roles.pop("time")


def _has_clock(sheet: Sheet, layout: Layout) -> bool:
    """Whether rows have a time of day. If so, numbered columns are meters and not intervals."""
    names = words.NAMES["time"] + words.STARTS + words.ENDS + words.HOURS + words.SLOTS
    return _has_times(sheet, layout.roles["date"]) or bool(sheet.find_all(names))


def _only(sheet: Sheet, places: list[int], role: str) -> int:
    """Of several columns of stamps, starts come before ends, and UTC before local time."""

    def rank(at: int) -> tuple[bool, int, bool, bool]:
        name = sheet.names[at]
        edge = ("start", None, "end").index(edge_of(name))
        return _is_revision(name), edge, _is_number(sheet, at), "utc" not in words_of(name)

    best = [at for at in places if rank(at) == min(map(rank, places))]
    if len(best) != 1:
        timely = any(re.search(r"(?i)time|dat|zeit|stamp|epoch", name) for name in sheet.names)
        labels = list(map(sheet.label, best or range(len(sheet.names))))
        raise (MeterpressError if places or timely else NoReadings)(
            f"{sheet.source}: it is unclear which of {some(labels, 8)} holds the {role}; "
            f"name it with --column {role}=NAME or {role}=#POSITION"
        )
    return best[0]


def _is_number(sheet: Sheet, at: int) -> bool:
    """A long number may be an id or a register's total, which only look like a date."""
    return sheet.sample.to_series(at).str.contains(r"^\d+(\.\d+)?$").all()


def _is_revision(name: str) -> bool:
    return bool(set(words_of(name)) & set(words.REVISION_WORDS))


def _find_time(sheet: Sheet, layout: Layout, reading: ReadOptions) -> int | None:
    """Find the time column by its name, or else by its cells. Returns the `edge` that it marks."""
    roles = layout.roles
    tidy = all(sheet.find_all([name]) for name in ("meter", "time", "value"))
    if tidy and _take(sheet, layout, "time", ["time"]):
        return None
    for known in (words.STARTS, words.NAMES["time"], words.ENDS):
        _take(sheet, layout, "time", known)
    if "time" not in roles and not ("date" in roles and _has_times(sheet, roles["date"])):
        looks = _looks(sheet, layout)
        timed = [at for at in looks if looks[at] != _DATE and not _is_revision(sheet.names[at])]
        timed = [at for at in timed if _has_times(sheet, at) or looks[at] == _CLOCK] or timed
        if "date" in roles:
            timed = [at for at in timed if not _is_number(sheet, at)]
        if timed or "date" not in roles:
            roles["time"] = _only(sheet, timed or list(looks), "time")
        if "time" not in roles or _look(sheet, roles["time"]) == _DATE:
            _take_numbered(sheet, layout)
    lacks_date = "date" not in roles and reading.dates not in ("unix", "excel")
    if lacks_date and _look(sheet, roles["time"]) in (_CLOCK, None):
        days = [at for at, look in _looks(sheet, layout).items() if look != _CLOCK]
        roles |= {"date": _only(sheet, days, "date")} if days else {}
    edges = [edge_of(sheet.names[roles[role]]) for role in ("time", "date") if role in roles]
    return _EDGES[next(filter(None, edges), None)]


def _take_numbered(sheet: Sheet, layout: Layout) -> None:
    """A column that numbers the intervals of each date."""
    for at in sheet.find_all(words.HOURS + words.SLOTS)[:1]:
        numbers = sheet.sample.to_series(at).drop_nulls()
        if at in _rest(sheet, layout) and numbers.str.contains(r"^\d+$").any():
            layout.roles.setdefault("date", layout.roles.get("time", at))
            layout.roles["time"] = at


def _find_end(sheet: Sheet, layout: Layout) -> None:
    """The interval's end beside its start, and when its row was issued."""
    for at in _rest(sheet, layout)[:_COLUMNS_LOOKED_AT]:
        if _is_revision(sheet.names[at]) and _look(sheet, at):
            layout.roles.setdefault("delivery", at)
        elif edge_of(sheet.names[at]) == "end" and (look := _look(sheet, at)):
            beside_date = "date" in layout.roles and "time" in layout.roles
            midnights = beside_date and look == _STAMP and not _has_times(sheet, at)
            is_date = look == _DATE or midnights
            layout.roles.setdefault("end_date" if is_date else "end", at)


def _find_values(sheet: Sheet, layout: Layout, reading: ReadOptions) -> None:
    beside = [*(name for names in words.BESIDE_VALUES.values() for name in names), *words.OWN]
    described = {at for name in beside + words.ENDS + words.HOURS for at in sheet.find_all([name])}
    rest = [at for at in _rest(sheet, layout) if at not in described]
    if "meter" not in layout.roles and (at := sheet.find([words.WEAK_METER], "meter")) in rest:
        rest.remove(at)
        stamps = sheet.sample.to_series(layout.roles.get("time", layout.roles.get("date", 0)))
        if sheet.sample.to_series(at).is_duplicated().any() or stamps.is_duplicated().any():
            layout.roles["meter"] = at
    are_meters = reading.wide
    if not layout.values:
        layout.values, are_meters = find_values(sheet, rest, "meter" in layout.roles, reading)
    if are_meters:
        layout.shape = METERS
    elif len(layout.values) > 1 or meaning_of(sheet.names[layout.values[0]]).directed:
        layout.shape = CHANNELS if "channel" not in layout.roles or layout.values[1:] else LONG


def _take_beside_values(sheet: Sheet, layout: Layout) -> None:
    """Of several columns with one name, the one that follows the values is theirs."""
    rest = set(_rest(sheet, layout))
    for role, names in (words.BESIDE_VALUES | {name: [name] for name in words.OWN}).items():
        found = [at for at in sheet.find_all(names) if at in rest]
        if role in layout.roles or not found:
            continue
        several = role == "unit" and len(found) > 1 and len(layout.values) > 1
        if several and len({frozenset(sheet.sample.to_series(at)) for at in found}) > 1:
            raise MeterpressError(
                f"{sheet.source} has several columns of units; read one channel at a time, with "
                "--column value=NAME"
            )
        layout.roles[role] = next((at for at in found if at > layout.values[0]), found[-1])
