"""Units of energy and power, and the factors between them."""

import re
from fractions import Fraction

from meterpress.readings.stamps import SECOND

_HOUR = 3600 * SECOND
# By its spelling in lower case: the name, what it measures, its multiple, and whether it is energy.
_UNITS = {
    name.lower(): (name, measure, multiple, bool(hours))
    for measure in ("W", "var", "VA")
    for prefix, multiple in (("", 1), ("k", 1000), ("M", 1000_000))
    for hours in ("", "h")
    for name in [prefix + measure + hours]
}
# A price per unit is no reading.
_IN_TEXT = re.compile(rf"(?<![^\W_])(?<!/)(?<!per )({'|'.join(_UNITS)})(?![^\W_])", re.IGNORECASE)


def unit_named(text: str) -> str:
    """Any other unit, such as m3, keeps its spelling, and converts to nothing else."""
    known = _UNITS.get((name := text.strip(" .")).lower())
    return known[0] if known else name


def unit_in(text: str) -> str | None:
    found = _IN_TEXT.search(text)
    return unit_named(found[1]) if found else None


def without_unit(text: str) -> str:
    return re.sub(r"\(\s*\)|\[\s*\]", "", _IN_TEXT.sub("", text)).strip(" _-")


def converts(source: str, target: str) -> bool:
    one, other = (_UNITS.get(each.lower()) for each in (source, target))
    return source == target or bool(one and other and one[1] == other[1])


def needs_interval(source: str, target: str) -> bool:
    return source != target and _UNITS[source.lower()][3] != _UNITS[target.lower()][3]


def factor(source: str, target: str, interval: int) -> Fraction:
    """From one unit to another that it `converts` to. Power is the mean over `interval`."""
    if source == target:
        return Fraction(1)
    (_, _, one, from_energy), (_, _, other, to_energy) = (
        _UNITS[each.lower()] for each in (source, target)
    )
    return Fraction(one, other) * Fraction(interval, _HOUR) ** (to_energy - from_energy)
