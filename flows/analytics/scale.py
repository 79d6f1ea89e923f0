"""The size of the readings that a classifier learned from, and of those that it is given.

A window's level is the magnitude of its mean reading, in the model's unit. A meter's level is the
median of its windows' levels, leaving out zeros, which are the same in every unit.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from meterpress.base.arrays import Floats, Mask
from meterpress.base.errors import MeterpressError
from meterpress.quant.model import HostModel
from meterpress.quant.storage import AnyModel
from meterpress.readings.windows import Windows

# A wrong prefix is a factor of 1000. There is more room below, where empty homes are.
_ROOM_ABOVE, _ROOM_BELOW = 30, 100
_BEYOND_EXTREMES = 3
# Where the readings and the model both state a unit, an odd size is more likely to be true.
_TRUST_IN_UNITS = 5
# For a model that does not record its extremes.
_USUAL_SPREAD = 30


def levels_of(windows: Windows, resolution: float = 1) -> Floats:
    """`resolution` is the value of one count in the model's unit."""
    return levels_from(windows.counts.sum(axis=1) * resolution, windows.missing)


def levels_from(totals: Floats, missing: Mask) -> Floats:
    return np.abs(totals) / (missing.shape[1] - np.count_nonzero(missing, axis=1))


def meter_levels(keys: pl.DataFrame, levels: Floats) -> pl.DataFrame:
    """`meter` and `level`, of the meters that have one."""
    rows = keys.select("meter", level=levels).filter(pl.col("level") > 0)
    return rows.group_by("meter", maintain_order=True).median()


def scale_record(keys: pl.DataFrame, levels: Floats) -> dict[str, Any]:
    """What a model's `training` keeps of the windows that taught its classifier."""
    if not len(meters := meter_levels(keys, levels)["level"].to_numpy()):
        return {}
    return {"scale": np.quantile(meters, [0.01, 0.5, 0.99]).tolist()}


@dataclass(frozen=True)
class Scale:
    """The 1st, 50th and 99th percentile of the levels of the meters that a classifier learned."""

    smallest: float
    typical: float
    largest: float
    estimated: bool = False

    @classmethod
    def of(cls, model: AnyModel) -> Self | None:
        """If the model has no record of its scale, estimate it from how it normalises inputs."""
        if "scale" in model.training:
            return cls(*model.training["scale"])
        if isinstance(model, HostModel):
            typical = 10 * model.network["unit"]
        elif "settings" in model.training:
            # The short header's seven octaves cover the usual ranges, and a mean is near the least.
            typical = 2.0 ** (model.framing.first_exponent + 1) * model.grid.resolution
        else:
            return None
        return cls(typical / _USUAL_SPREAD, typical, typical * _USUAL_SPREAD, estimated=True)

    def bounds(self, meters: int, stated: bool) -> tuple[float, float]:
        """The plausible range of the median level of `meters` meters. More meters narrow it."""
        below = (_BEYOND_EXTREMES * self.typical / self.smallest) ** meters**-0.5
        above = (_BEYOND_EXTREMES * self.largest / self.typical) ** meters**-0.5
        trust = _TRUST_IN_UNITS if stated else 1
        lowest = self.typical / max(below, _ROOM_BELOW) / trust
        return lowest, self.typical * max(above, _ROOM_ABOVE) * trust

    def too_large(self, keys: pl.DataFrame, levels: Floats, stated: bool) -> Mask:
        """Mark the windows that are far above the scale, or whose meter is.

        A window near zero is always plausible. An estimated scale is too rough to mark any.
        """
        ceiling = np.inf if self.estimated else self.bounds(1, stated)[1]
        if not (large := levels > ceiling).any():
            return large
        meters = meter_levels(keys, levels).filter(pl.col("level") > ceiling)["meter"]
        return large | keys["meter"].is_in(meters.implode()).to_numpy()

    def check(
        self, meters: pl.DataFrame, unit: str | None, model_unit: str | None, source: str
    ) -> None:
        """Refuse the data if three quarters of its `meter_levels` are far off the scale."""
        if meters.is_empty():
            return
        lower, level, upper = np.quantile(meters["level"], [0.25, 0.5, 0.75])
        low, high = self.bounds(meters["meter"].n_unique(), bool(unit and model_unit))
        if low <= upper and lower <= high:
            return
        if model_unit is None:
            advice = "If the units differ, convert the readings with --unit and --to"
        elif unit is None:
            advice = "If the readings are in another unit, name it with --unit when they are read"
        else:
            advice = f"Check that the readings really are in {unit}"
        raise MeterpressError(
            f"{source} is far off the classifier's scale: its typical reading counts as "
            f"{level:.3g}, and the classifier learned from {self.typical:.3g} "
            f"{model_unit or 'in no stated unit'}. {advice}. If their size is right, train a model "
            "on such meters, or classify with --any-scale"
        )
