"""Which of a sheet's remaining columns hold readings, and whether they are meters."""

import re

import polars as pl

from meterpress.base import units
from meterpress.base.errors import MeterpressError, some
from meterpress.readings.formats import vocabulary as words
from meterpress.readings.formats.cells import NO_VALUE
from meterpress.readings.formats.meanings import Meaning, meaning_of, words_of
from meterpress.readings.formats.sheets import Sheet
from meterpress.readings.options import ReadOptions, listed

_NUMBER = r"(?i)^[=(\"'+\-\u2212]*[.,]?\d[\d\s.,'\u2019]*(e[+-]?\d+)?[)\-\"\s]*([mk]?w\W?h?)?$"

Columns = dict[int, Meaning]


def find_values(
    sheet: Sheet, rest: list[int], has_meter: bool, reading: ReadOptions
) -> tuple[list[int], bool]:
    """Their places, and whether each is a meter. What is unclear is refused."""
    own = [at for at in rest if words_of(sheet.names[at]) == ["value"]]
    if len(own) == 1 and not reading.wide:
        return own, False
    meanings = {at: meaning_of(sheet.names[at]) for at in rest if sheet.names[at]}
    named = [at for at, each in meanings.items() if not each.foreign]
    columns = {at: meanings[at] for at in _numeric(sheet, named, listed(reading.missing))}
    main = {at: each for at, each in columns.items() if not each.secondary}
    if reading.wide and main:
        return list(main), True

    ids = [each for each in main.values() if each.is_id and not (each.understood or each.directed)]
    # Beside T5 and T6, the columns T1 to T4 are no tariffs.
    patterns = {_pattern(each.name) for each in ids}
    known = {
        at: each
        for at, each in main.items()
        if (each.understood or each.directed) and _pattern(each.name) not in patterns
    }
    if known and len(ids) <= 3 * len(known):
        return _chosen(sheet, known, has_meter), False
    alone_with_unit = len(main) == 1 and any(each.unit for each in main.values())
    if ids and not has_meter and not known and not alone_with_unit:
        if all(each.is_id for each in main.values()):
            return list(main), True
        raise _unclear(sheet, list(main), has_meter)
    electric = [at for at, each in columns.items() if each.unit and units.converts(each.unit, "W")]
    if len(pool := electric or list(columns)) != 1:
        raise _unclear(sheet, pool or rest, has_meter)
    return pool, False


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _chosen(sheet: Sheet, known: Columns, has_meter: bool) -> list[int]:
    """For each flow, the columns that count its energy once."""
    chosen = []
    for flow in {each.flow for each in known.values()}:
        group = {at: each for at, each in known.items() if each.flow == flow}
        if any(each.unit and not units.is_power(each.unit) for each in group.values()):
            group = {at: n for at, n in group.items() if not units.is_power(n.unit or "")}
        whole = [at for at, n in group.items() if n.understood and not n.tariff and not n.phase]
        exact = [at for at in whole if " ".join(words_of(group[at].name)) in words.VALUES]
        if len(whole := exact or whole) > 1:
            raise _unclear(sheet, whole, has_meter)
        chosen += whole + [at for at, each in group.items() if not (whole and each.understood)]
    return sorted(chosen)


def _unclear(sheet: Sheet, places: list[int], has_meter: bool) -> MeterpressError:
    labels = list(map(sheet.label, places or range(len(sheet.names))))
    wide = "" if has_meter or len(places) < 2 else ", or pass --wide if each column is a meter"
    return MeterpressError(
        f"{sheet.source}: it is unclear which of {some(labels, 8)} holds the readings; name it "
        f"with --column value=NAME or value=#POSITION, once for each channel{wide}"
    )


def _numeric(sheet: Sheet, places: list[int], markers: list[str]) -> list[int]:
    """A meter that was installed late starts empty, so a column with no words counts too."""
    if not places:
        return []
    cells, gaps = pl.nth(places), [*NO_VALUE, *(each.lower() for each in markers)]
    numeric = cells.str.contains(_NUMBER).any() | cells.str.to_lowercase().is_in(gaps).all()
    found = sheet.sample.select(numeric).row(0)
    return [at for at, is_numeric in zip(places, found, strict=True) if is_numeric]
