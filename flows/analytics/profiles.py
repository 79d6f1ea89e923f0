"""What `cluster` groups: days, or each meter's mean day."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from meterpress.algos.gaps.masks import interpolate
from meterpress.base.arrays import Floats
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.flows.analytics.options import ClusterOptions
from meterpress.flows.analytics.own_days import fill_from_own_days
from meterpress.flows.data.loading import read_sample
from meterpress.flows.fleet.job import TaskResult
from meterpress.flows.fleet.shuffle import over_readings
from meterpress.flows.options import Spread
from meterpress.readings.formats.files import name_of
from meterpress.readings.gridding import float_grid, to_float_windows
from meterpress.readings.ids import split_channels
from meterpress.readings.labels import mostly_missing
from meterpress.readings.table import Table


@dataclass(frozen=True)
class Profiles:
    """Rows of readings with no gaps. `keys` names each, and `too_gappy` counts those left out."""

    grid: Grid
    keys: pl.DataFrame
    values: Floats
    too_gappy: int
    sampled: bool = False


def of_days(options: ClusterOptions) -> Profiles:
    table = read_sample(options.data, options.reading)
    given = to_float_windows(table, float_grid(table, options.window))
    usable = ~mostly_missing(given.missing)
    values = fill_from_own_days(given, copy_long_gaps=True)[usable]
    keys = split_channels(given.keys.filter(usable), table.meta.channels)
    return Profiles(given.grid, keys, values, int((~usable).sum()), table.meta.sampled)


def of_meters(options: ClusterOptions) -> Profiles:
    """Of every meter, however large the data. The keys count the `days` behind each."""
    work, identity = partial(_mean_days, options.window), ("cluster", options.window)
    data, reading = options.data, options.reading
    with over_readings(data, reading, work, options.output, Spread(), *identity) as (_, parts):
        grid, *others = {Grid(*each["grid"]) for each in parts.facts}
        if others:
            raise MeterpressError(
                f"{name_of(data)}: its meters differ in interval or unit; pass --resample or --to"
            )
        meters = pl.concat(part.tables["meters"] for part in parts.results)
    means = meters["mean"].to_numpy()
    usable = ~mostly_missing(np.isnan(means))
    keys = split_channels(meters["meter", "days"].filter(usable), parts.facts[0]["channels"])
    return Profiles(grid, keys, interpolate(means[usable]), int((~usable).sum()))


def _mean_days(window: int | None, table: Table) -> TaskResult:
    """The mean of each slot's readings, which is NaN where a meter has none."""
    grid = float_grid(table, window)
    days = to_float_windows(table, grid)
    _, firsts, counts = np.unique(days.meters, return_index=True, return_counts=True)
    read = np.add.reduceat(~days.missing, firsts, dtype=float)
    means = np.add.reduceat(days.counts, firsts) / np.where(read > 0, read, np.nan)
    meters = days.keys[firsts].select("meter", days=counts, mean=means)
    shape = [grid.interval, grid.length, grid.resolution, grid.unit]
    return TaskResult({"meters": meters}, {"grid": shape, "channels": table.meta.channels})
