"""The `transmit` job."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from meterpress.base.account import Total, accounted, book, open_account
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError, MeterpressWarning
from meterpress.base.grid import Grid
from meterpress.base.intervals import parse_interval
from meterpress.base.notes import merge_notes, note
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output
from meterpress.base.stamps import DAY, SECOND
from meterpress.codec.coding import check_bound
from meterpress.codec.packets.blob import codec_of
from meterpress.codec.packets.layout import REGISTER_MASK
from meterpress.flows.data.compression import in_counts
from meterpress.flows.data.loading import read_table
from meterpress.flows.radio.link import Delivered, LinkedMeter, Traffic
from meterpress.flows.radio.options import TransmitOptions
from meterpress.flows.radio.playing import play
from meterpress.flows.radio.policy import Policy
from meterpress.flows.radio.processors import PROCESSORS
from meterpress.flows.radio.radios import RADIOS
from meterpress.flows.radio.recordings import (
    CHANNEL_SEPARATOR,
    Recording,
    Register,
    recordings_of,
    total_of_a_count,
)
from meterpress.flows.radio.report import Comparison
from meterpress.flows.radio.rice import rice_odds
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.readings.table import Table, channel_totals
from meterpress.readings.tidy.report import Report
from meterpress.readings.writer import check_extension, write_table

_USUAL_BYTES, _USUAL_PERIOD = 51, "4h"


@takes(TransmitOptions)
@accounted
def transmit(options: TransmitOptions) -> Summary:
    """Play readings through meters and a radio, and write the packets that arrive.

    The table has `meter`, `received` and `payload`, in the order sent; `decompress` reads it. The
    result estimates a day's airtime and energy, beside delta + Rice in the same packets.

    Example:
        meterpress.transmit("kwh.csv", "model.safetensors", "packets.csv", every="4h", loss=0.08)
    """
    check_extension(options.output)
    check_output(options.output, options.data, options.model)
    model, policy = load_meter_model(options.model), _policy(options)
    interval = codec_of(model).profile.interval * SECOND

    table = read_table(options.data, options.reading)
    grid, report = model.grid.in_unit(table.unit, table.source), Report(table.source)
    bound = in_counts(options.max_error, grid, options.round)
    policy = replace(policy, max_error=bound)
    recordings = recordings_of(table, grid, _first_value(options, grid), options.round, report)
    if "quality" in table.rows.columns:
        report.note("quality flags left out of the packets", table.present.drop_nulls("quality"))

    traffic, log = Traffic(), _Log()
    log.extend(play(model, recordings, policy, traffic))
    log.check(report)
    days = sum(each.slots for each in recordings) * interval / DAY
    rice = _with_rice(model, recordings, policy)
    comparison = Comparison(model, PROCESSORS[options.cpu], days, traffic, rice)
    arrived = write_table([log.packets(table)], options.output)

    radio = RADIOS[options.radio]
    if (largest := comparison.largest_payload()) > radio.limit:
        message = f"payloads reach {largest} bytes, and EU868 allows {radio.name} {radio.limit}"
        warnings.warn(MeterpressWarning(message), stacklevel=2)
    readings = sum(register.readings for register, _ in log.channels)
    lost = readings - sum(delivered.readings for _, delivered in log.channels)
    notes = note("readings in no run that arrived; the registers give their total", lost)
    open_account()
    book(
        table.totals_in + log.totals(grid),
        merge_notes([table.meta.notes, table.notes, report.notes, notes]),
    )
    return {
        "meters": len(recordings),
        "readings": readings,
        "meter_days": round(days, 2),
        "packets_sent": traffic.uplinks.total(),
        "packets_arrived": arrived,
        "packets": str(options.output),
        "radio": options.radio,
        "cpu": options.cpu,
        **comparison.summary(radio),
    }


def _policy(options: TransmitOptions) -> Policy:
    """Its bound is left at 0 until the readings' unit is known."""
    check_bound(options.max_error)
    period = _USUAL_PERIOD if options.every is options.max_bytes is None else options.every
    every, ack_every = _seconds(period, "--every"), _seconds(options.ack_every, "--ack-every")
    max_bytes = options.max_bytes or _USUAL_BYTES
    return Policy(every, max_bytes, 0, ack_every, options.queue, options.loss, options.seed)


def _seconds(duration: str | None, option: str) -> int | None:
    if (microseconds := parse_interval(duration, option)) is None:
        return None
    if microseconds % SECOND:
        raise MeterpressError(f"{option} takes whole seconds, not {duration!r}")
    return microseconds // SECOND


def _first_value(options: TransmitOptions, grid: Grid) -> int:
    if (counts := options.first_register / grid.resolution) > REGISTER_MASK:
        raise MeterpressError(
            f"a register holds 32-bit counts of {grid.resolution:g}, so --first-register cannot "
            f"be {options.first_register:g}"
        )
    return round(counts)


def _with_rice(model: Model, recordings: list[Recording], policy: Policy) -> list[Traffic]:
    """With the same acknowledgements, and with none."""
    found = []
    for each in dict.fromkeys([policy, replace(policy, ack_every=None)]):
        found.append(traffic := Traffic())
        for _ in play(model, recordings, each, traffic, rice_odds(policy.max_bytes)):
            pass
    return found


class _Log:
    """What arrived, kept without the meters that sent it."""

    def __init__(self) -> None:
        self.channels: list[tuple[Register, Delivered]] = []
        self._meters: list[tuple[str, str | None]] = []
        self._times: list[list[int]] = []
        self._payloads: list[list[bytes]] = []

    def extend(self, meters: Iterable[LinkedMeter]) -> None:
        for meter in meters:
            registers = meter.recording.registers
            names = CHANNEL_SEPARATOR.join(each.channel for each in registers)
            self.channels += zip(registers, meter.delivered, strict=True)
            self._meters.append((meter.recording.meter, names or None))
            self._times.append(meter.times)
            self._payloads.append(meter.payloads)

    def check(self, report: Report) -> None:
        for register, delivered in self.channels:
            if delivered.in_readings + delivered.in_gaps != register.gain:
                raise report.refusal(
                    f"between two packets that arrived, meter {register.series!r} moved by 2^31 "
                    "counts or more, which the server cannot tell from a wrap; train with a "
                    "coarser --resolution"
                )

    def packets(self, table: Table) -> pl.DataFrame:
        """In the order sent. Times are in UTC, and say so if the readings had a zone."""
        schema = {"meter": pl.String, "channels": pl.String}
        senders = np.arange(len(self._times)).repeat(list(map(len, self._times)))
        rows = pl.DataFrame(self._meters, schema, orient="row")[senders].with_columns(
            received=pl.Series(list(chain(*self._times)), dtype=pl.Int64),
            payload=pl.Series(list(chain(*self._payloads)), dtype=pl.Binary).bin.encode("hex"),
        )
        stamp = "%Y-%m-%dT%H:%M:%S" + ("Z" if table.meta.zone else "")
        received = pl.from_epoch("received").dt.to_string(stamp)
        named = ["channels"] if table.meta.channels else []
        return rows.sort("received", maintain_order=True).select(
            "meter", received, "payload", *named
        )

    def totals(self, grid: Grid) -> list[Total]:
        """For the account: the totals that the packets give."""
        series = [register.series for register, _ in self.channels]
        counts = np.array([(each.in_readings, each.in_gaps) for _, each in self.channels])
        in_readings, in_gaps = to_values(counts.T, grid.resolution)
        readings = pl.DataFrame({"meter": series, "value": in_readings})
        gaps = pl.DataFrame({"meter": series, "gap_total": in_gaps * total_of_a_count(grid)})
        return channel_totals(pl.concat([readings, gaps], how="diagonal"), grid, "out")
