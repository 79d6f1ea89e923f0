"""Units of energy and power, and the factors between them."""

import re
from fractions import Fraction

from meterpress.base.stamps import SECOND

_HOUR = 3600 * SECOND
_POWERS = {"m": -3, "": 0, "k": 3, "M": 6, "G": 9}
_MEASURES = {"w": "W", "watt": "W", "var": "var", "va": "VA"}
# By its name: what it measures, its multiple, and whether it is energy.
_UNITS = {
    prefix + measure + hours: (measure, Fraction(10) ** power, bool(hours))
    for measure in _MEASURES.values()
    for prefix, power in _POWERS.items()
    for hours in ("", "h")
}
_SPELLED_PREFIXES = {"milli": "m", "kilo": "k", "mega": "M", "giga": "G", "K": "k", "g": "G"}
_UNIT = (
    r"(?P<prefix>milli|kilo|mega|giga|[mkg])?(?P<measure>watt|w|var|va)(?:(?<=watt)s)?"
    r"(?P<hours>[ _.*\-\u00b7\u2022\u22c5]?(?:hours?|hrs?|h))?(?P<hourly>/(?:hour|hr|h))?"
)
# A price per unit is no reading, and neither is a unit per square metre.
_IN_TEXT = re.compile(rf"(?i)(?<![^\W_])(?<!/)(?<!per ){_UNIT}(?![^\W_]|/m[2\u00b2])")
# As in UsageKwh.
_JOINED = re.compile(r"(?<=[a-z])(?<!Per)(?:[kK][wW]h|(?<![km])Wh)(?![a-z])")
_NOT_ELECTRIC = re.compile(r"[(\[]\s*(m3|m\u00b3|ft3|[MG]J|therms?|gal)\s*[)\]]")
# Exports in lower case use these for both milli and mega.
AMBIGUOUS = ("mw", "mwh")


def unit_named(text: str) -> str:
    """Any other unit, such as m3, keeps its spelling, and converts to nothing else."""
    if not (found := re.fullmatch(_UNIT, name := text.strip(" ."), re.IGNORECASE)):
        return name
    prefix = found["prefix"] or ""
    prefix = _SPELLED_PREFIXES.get(prefix.lower() if len(prefix) > 1 else prefix, prefix)
    if prefix == "m" and name.islower() and len(found["prefix"]) == 1:
        prefix = "M"
    if found["hourly"] and not found["hours"]:
        return name
    hours = "h" if found["hours"] and not found["hourly"] else ""
    return prefix + _MEASURES[found["measure"].lower()] + hours


def unit_in(text: str) -> str | None:
    """The unit that a column's name states. An `AMBIGUOUS` one keeps its spelling."""
    if found := _IN_TEXT.search(text) or _JOINED.search(text):
        return found[0] if found[0] in AMBIGUOUS else unit_named(found[0])
    found = _NOT_ELECTRIC.search(text)
    return found[1] if found else None


def without_unit(text: str) -> str:
    bare = _NOT_ELECTRIC.sub("", _JOINED.sub("", _IN_TEXT.sub("", text)))
    return re.sub(r"\(\s*\)|\[\s*\]", "", bare).replace("  ", " ").strip(" _-")


def converts(source: str, target: str) -> bool:
    one, other = _UNITS.get(source), _UNITS.get(target)
    return source == target or bool(one and other and one[0] == other[0])


def is_power(unit: str) -> bool:
    return unit in _UNITS and not _UNITS[unit][2]


def needs_interval(source: str, target: str) -> bool:
    return is_power(source) != is_power(target)


def factor(source: str, target: str, interval: int) -> Fraction:
    """From one unit to another that it `converts` to. Power is the mean over `interval`."""
    if source == target:
        return Fraction(1)
    (_, one, from_energy), (_, other, to_energy) = _UNITS[source], _UNITS[target]
    return one / other * Fraction(interval, _HOUR) ** (to_energy - from_energy)
