"""What the name of a column, or of a register, says that it measures."""

import re
from dataclasses import dataclass

from meterpress.base import units
from meterpress.readings.formats import vocabulary as words
from meterpress.readings.formats.headers import plain

_TELLING = {
    *words.VALUES,
    *words.GENERATION,
    *words.TARIFFS,
    *words.PHASES[:3],
    *(word for known in words.DIRECTIONS.values() for word in known),
}
_UNDERSTOOD = {*_TELLING, *words.PHASES, *words.FILLERS}
# The OBIS codes of active energy: direction, then tariff, where 0 is the sum of all.
_OBIS = re.compile(r"(?:1-\d:)?(?<![\d.])([12])\.(?:8|29)\.(\d)(?![\d.])")


@dataclass(frozen=True)
class Meaning:
    """`flow` is import, export, generation or "". `understood` means that all words are known.

    A `secondary` column is read only if there is no other, and a `foreign` one holds no readings.
    """

    name: str
    unit: str | None
    flow: str
    tariff: str
    phase: bool
    understood: bool
    secondary: bool
    foreign: bool

    @property
    def directed(self) -> bool:
        return self.flow in words.DIRECTIONS

    @property
    def is_id(self) -> bool:
        """Whether the name is surely a meter's id, as MT_001 or b is. Kitchen is not sure."""
        bare = units.without_unit(self.name)
        return not self.name.startswith("#") and (len(bare) == 1 or bool(re.search(r"\d", bare)))

    @property
    def channel(self) -> str:
        """The channel's name, which all the tariffs of one flow share."""
        plainly = self.understood and not self.phase and not self.secondary
        if plainly and (self.directed or self.tariff):
            return self.flow or "import"
        return self.name if self.secondary else units.without_unit(self.name) or self.name


def words_of(name: str) -> list[str]:
    """Without its unit, and with names such as DateFrom taken apart."""
    text = plain(re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|UTC)", " ", units.without_unit(name)))
    text = re.sub(r"\b(?:tariff?|tarief|rate|register) ?(\d)\b", r"t\1", text)
    text = re.sub(r"\b(?:phase|fase) ?(\d)\b", r"l\1", text)
    text = re.sub(r"\b(?:phase|fase) ?[abc]\b", "l1", text)
    return text.replace("feed in", "feedin").split()


def meaning_of(name: str) -> Meaning:
    def spelled(code: re.Match[str]) -> str:
        return ("import", "export")[code[1] == "2"] + (f" t{code[2]}" if code[2] != "0" else "")

    own, unit = words_of(_OBIS.sub(spelled, name)), units.unit_in(name)
    found = set(own)
    flows = words.DIRECTIONS | {"generation": words.GENERATION}
    # Returned import, or solar export, is export.
    flow = next((n for n in ("export", "import", "generation") if found & set(flows[n])), "")
    active = unit is None or units.converts(units.unit_named(unit), "W")
    is_sum = " ".join(own) in words.TOTALS
    foreign_unit = unit is None and re.search(words.NOT_READINGS_UNITS, name)
    return Meaning(
        name,
        unit,
        flow,
        " ".join(word for word in own if word in words.TARIFFS),
        bool(found & set(words.PHASES)),
        found <= _UNDERSTOOD and bool(found & _TELLING or (unit and not found & set(words.PHASES))),
        is_sum or not active or bool(found & set(words.SECONDARY)),
        bool(foreign_unit or re.search(words.NOT_READINGS, " ".join(own))),
    )


def edge_of(name: str) -> str | None:
    """Which end of an interval a column of stamps says that it marks."""
    found = set(words_of(name))
    if found & set(words.START_WORDS):
        return "start"
    return "end" if found & set(words.END_WORDS) or found == {"he"} else None
