"""Registers' running totals as the energy of each interval, with no glitch booked as energy."""

import numba
import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.base.arrays import Floats, Longs, Mask
from meterpress.base.intervals import parse_interval
from meterpress.base.units import is_power
from meterpress.readings.options import ReadOptions
from meterpress.readings.order import series_columns, series_starts, times_of
from meterpress.readings.tidy.conversion import HOUR, as_energy
from meterpress.readings.tidy.lengths import infer_lengths
from meterpress.readings.tidy.report import Report, first_of

_VALUE = pl.col("value")
_DECIMALS = 6
# The verdict on a register's value. A stray is skipped; a fall or a jump restarts the count.
_SOUND, _STRAY, _FALL, _JUMP = range(4)
# A jump is so many times as steep as every other gain, and more than a house can draw. Where the
# unit is unknown, the ratio alone must tell.
_JUMP_RATIO, _JUMP_KW, _JUMP_RATIO_NO_UNIT = 20, 30, 100
_MOST_JUMPS, _MOST_JUMPS_SHARE = 3, 0.02
_LONGEST_EXCURSION = 1000
# Values are taken for a register if they rise this often for each time that they fall; or, in a
# short series, if they never fall and are this many times their mean rise.
_RISES_A_FALL, _FEW_RISES, _LEVEL = 20, 3, 50


def refuse_if_rising(rows: pl.DataFrame, report: Report) -> None:
    """Booking a register's totals as readings would overstate the energy by orders of magnitude."""
    rows = rows.drop_nulls("value")
    values, starts = rows["value"].to_numpy(), series_starts(rows)
    if len(values) < 2:
        return

    def count(steps: Mask) -> Longs:
        steps[starts[1:-1] - 1] = False
        return np.add.reduceat(np.append(steps, False), starts[:-1], dtype=np.int32)

    falls = count(values[1:] < values[:-1])
    if (falls * _RISES_A_FALL >= np.diff(starts)).all():
        return
    rises = count(values[1:] > values[:-1])
    first, last = values[starts[:-1]], values[starts[1:] - 1]
    rising = rises >= _RISES_A_FALL * falls.clip(1)
    high = (rises >= _FEW_RISES) & (falls == 0) & (first * rises > _LEVEL * (last - first))
    if len(found := np.flatnonzero(rising | (high & (high.mean() > 0.5)))):
        raise report.question(
            f"the values of meter {rows['meter'][int(starts[found[0]])]!r} keep rising, as a "
            "register's do; pass --cumulative if they are running totals, or --no-cumulative if "
            "each is an interval's own",
            cumulative=False,
        )


def register_gains(
    rows: pl.DataFrame, unit: str, reading: ReadOptions, report: Report
) -> pl.DataFrame:
    """From settled rows, one row for each step between two sound values, with its `length`.

    A step longer than the interval is a gap, and its gain is its `gap_total`. A step across a
    fall or a jump has neither a value nor a total.
    """
    if is_power(unit):
        raise report.refusal(f"--cumulative takes a register's energy, but the unit is {unit}")
    rows = rows.with_columns(_VALUE.cast(pl.Float64))
    if len(infinite := rows.filter(_VALUE.is_infinite())):
        raise report.refusal(f"the register of {first_of(infinite)} is infinite")
    if size := reading.register_size:
        wraps = (_VALUE.forward_fill().diff() / size).round().fill_null(0).cum_sum()
        rows = rows.with_columns(_VALUE - size * wraps.over(series_columns(rows)))
    if "register" in rows.columns:
        rows = _tariffs_added(rows)
    judged = _judged(rows.with_row_index("row").drop_nulls("value"), unit, reading, report)
    strays = judged.filter(verdict=_STRAY)["row"]
    stamps = rows.select("meter", "time", rows["value"].clone().scatter(strays, None))
    lengths = parse_interval(reading.interval, "--interval") or infer_lengths(stamps)
    sound = judged.filter(pl.col("verdict") != _STRAY)
    covered = lengths if isinstance(lengths, int) else pl.Series(lengths).gather(sound["row"])
    gain = _VALUE.diff().shift(-1).round(_DECIMALS)
    step = pl.col("time").to_physical().diff().shift(-1)
    known = pl.col("verdict").shift(-1) == _SOUND
    whole = step <= covered
    steps = sound.with_columns(
        value=pl.when(known & whole).then(gain),
        gap_total=pl.when(known & ~whole).then(gain),
        length=pl.when(known).then(step).otherwise(covered),
    ).filter(pl.col("meter") == pl.col("meter").shift(-1))
    report.note("gaps kept with the energy that the register gained", steps.drop_nulls("gap_total"))
    return steps.drop("row", "verdict", "max_error", strict=False)


def _tariffs_added(rows: pl.DataFrame) -> pl.DataFrame:
    """Add up tariff registers. A time that lacks one is missing, unless only changes are logged."""
    named = rows.with_columns(pl.col("register").cast(pl.String).fill_null("").name.suffix("_"))
    wide = named.pivot("register_", index=["meter", "time"], values="value", maintain_order=True)
    tariffs = pl.exclude("meter", "time")
    whole = pl.all_horizontal((tariffs.is_not_null() | tariffs.is_null().all()).over("meter"))
    total = pl.sum_horizontal(tariffs.forward_fill().backward_fill().over("meter"))
    wide = wide.select("meter", "time", value=total, whole=whole)
    usable = pl.col("whole") | (pl.col("whole").mean().over("meter") < 0.5)
    rest = rows.filter(pl.struct("meter", "time").is_first_distinct()).drop("value", "register")
    return rest.with_columns(wide.select(pl.when(usable).then(_VALUE)))


def _judged(rows: pl.DataFrame, unit: str, reading: ReadOptions, report: Report) -> pl.DataFrame:
    name, kwh, _ = as_energy(unit)
    known = name.endswith("h") and name.startswith("k")
    ratio, floor = (_JUMP_RATIO, _JUMP_KW / kwh) if known else (_JUMP_RATIO_NO_UNIT, 0.0)
    verdicts = _verdicts(
        times_of(rows) / HOUR, rows["value"].to_numpy().copy(), series_starts(rows),
        reading.net_register, float(reading.max_gain or 0), float(ratio), floor,
    )  # fmt: skip
    rows = rows.with_columns(verdict=verdicts)
    # A replaced or reset meter falls once, and far. One that keeps slipping is exporting.
    slips = (pl.col("verdict") == _FALL) & (_VALUE.abs() > _VALUE.shift().abs() / 10)
    runs = slips & slips.shift() & slips.shift(2)
    often = slips & (slips.sum() > pl.max_horizontal(5, pl.len() / 20)).over("meter")
    if len(falling := rows.filter(runs | often)):
        raise report.refusal(
            f"the register of {first_of(falling)} keeps falling; pass --net-register if it runs "
            "backwards during export, or leave --cumulative out if these are no running totals"
        )
    for verdict, what in (
        (_STRAY, "register values skipped as a spike or a drop-out"),
        (_FALL, "falls of a register not booked (--register-size unwraps one)"),
        (_JUMP, "jumps of a register not booked (--max-gain sets the limit)"),
    ):
        report.note(what, rows.filter(verdict=verdict))
    report.faults.update(rows.filter(pl.col("verdict") != _SOUND)["meter"])
    return rows


@numba.njit(cache=True, nogil=True)
def _verdicts(
    hours: Floats, values: Floats, starts: Longs, net: bool, most: float, ratio: float, floor: float
) -> NDArray[np.int8]:
    verdicts = np.zeros(len(values), np.int8)
    for series in range(len(starts) - 1):
        own = slice(starts[series], starts[series + 1])
        if not net:
            _mark_excursions(values[own], verdicts[own])
        _mark_jumps(hours[own], values[own], verdicts[own], most, ratio, floor)
        _mark_dead_zeros(values[own], verdicts[own])
    return verdicts


@numba.njit(cache=True, nogil=True)
def _mark_excursions(values: Floats, verdicts: NDArray[np.int8]) -> None:
    """A fall either ends a spike, starts a dip, or is a reset. The shorter excursion is taken."""
    kept, count, row = np.zeros(len(values), np.int64), 1, 1
    while row < len(values):
        fall = values[kept[count - 1]] - values[row]
        if fall > 0:
            spike = _spike_length(values, kept[:count], values[row], fall)
            dip = _dip_length(values[row:], fall)
            if dip and (not spike or dip <= spike or values[row] == 0):
                verdicts[row : row + dip] = _STRAY
                row += dip
            elif spike:
                verdicts[kept[count - spike : count]] = _STRAY
                count -= spike
            else:
                verdicts[row], count = _FALL, 0
        kept[count] = row
        count, row = count + 1, row + 1


@numba.njit(cache=True, nogil=True)
def _spike_length(values: Floats, kept: Longs, after: float, fall: float) -> int:
    """How many values lie in a spike, which is an earlier rise that this fall undoes; else 0."""
    for back in range(1, min(len(kept), _LONGEST_EXCURSION)):
        before, start = values[kept[-back - 1]], values[kept[-back]]
        if before <= after:
            return back if start - before >= fall / 2 and after != 0 else 0
    return 0


@numba.njit(cache=True, nogil=True)
def _dip_length(values: Floats, fall: float) -> int:
    """How many values lie in a dip, which is a fall that one later rise undoes; else 0."""
    changes = 0
    for row in range(1, len(values)):
        if values[row] >= values[0] + fall:
            return row if values[row] - values[row - 1] >= fall / 2 else 0
        changes += values[row] != values[row - 1]
        if changes > _LONGEST_EXCURSION:
            break
    return 0


@numba.njit(cache=True, nogil=True)
def _mark_jumps(
    hours: Floats, values: Floats, verdicts: NDArray[np.int8],
    most: float, ratio: float, floor: float,
) -> None:  # fmt: skip
    rows = np.flatnonzero(verdicts != _STRAY)
    rates, changed = np.zeros(len(rows)), hours[rows[0]]
    for at in range(1, len(rows)):
        # A register that was stuck catches up, so a gain is spread over the time since the last.
        gain = values[rows[at]] - values[rows[at - 1]]
        if gain:
            if verdicts[rows[at]] == _SOUND:
                rates[at] = abs(gain) / (hours[rows[at]] - changed)
            changed = hours[rows[at]]
    limit = most or _steepest_sound(rates, ratio, floor)
    steep = rates > limit
    if not most and (steep[2:] & steep[1:-1] & steep[:-2]).any():
        # No glitch rises three times running: this is a large load that is seldom on.
        return
    verdicts[rows[steep]] = _JUMP


@numba.njit(cache=True, nogil=True)
def _steepest_sound(rates: Floats, ratio: float, floor: float) -> float:
    """The steepest plausible rate: the one below the last wide gap among the few steepest."""
    ranked, limit = np.sort(rates[rates > 0])[::-1], np.inf
    if len(ranked) == 1 and floor and len(rates) > _MOST_JUMPS:
        return floor
    for at in range(min(len(ranked) - 1, max(_MOST_JUMPS, int(_MOST_JUMPS_SHARE * len(rates))))):
        if ranked[at] > max(floor, ratio * ranked[at + 1]):
            limit = ranked[at + 1]
    return limit


@numba.njit(cache=True, nogil=True)
def _mark_dead_zeros(values: Floats, verdicts: NDArray[np.int8]) -> None:
    """Zeros that begin or end in a fall or a jump, and never count up, were never read."""
    edges = np.flatnonzero(verdicts >= _FALL)
    start = 0
    for stop in np.append(edges, len(values)):
        if len(edges) and not values[start:stop].any():
            verdicts[start:stop] = _STRAY
        start = stop
