"""The grid: how far apart readings are, how many make a window, and what one count is worth."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

from meterpress.base.counts import as_ratio
from meterpress.base.errors import MeterpressError
from meterpress.base.units import converts, factor

LONGEST_WINDOW = 2048


@dataclass(frozen=True)
class Grid:
    """`length` readings a window, `interval` microseconds apart, counted in `resolution`s."""

    interval: int
    length: int
    resolution: float
    unit: str | None = None

    def __post_init__(self) -> None:
        as_ratio(self.resolution)
        if not 4 <= self.length <= LONGEST_WINDOW:
            raise MeterpressError(
                f"a window holds 4 to {LONGEST_WINDOW} readings, not {self.length}; set --window"
            )

    def in_unit(self, unit: str | None, source: str = "the readings") -> Self:
        """The same counts for readings in `unit`. An unknown unit is taken to be the other."""
        if unit is None or self.unit is None:
            return replace(self, unit=unit)
        if not converts(self.unit, unit):
            raise MeterpressError(
                f"{source} is in {unit}, which does not convert to the model's {self.unit}"
            )
        resolution = Fraction(*as_ratio(self.resolution)) * factor(self.unit, unit, self.interval)
        return replace(self, resolution=float(resolution), unit=unit)
