"""The `transmit` job."""

import warnings
from dataclasses import replace

import numpy as np
import polars as pl

from meterpress.base.account import accounted, book, open_account
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError, MeterpressWarning
from meterpress.base.grid import Grid
from meterpress.base.intervals import parse_interval
from meterpress.base.notes import merge_notes, note
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output
from meterpress.base.stamps import SECOND
from meterpress.codec.coding import check_bound
from meterpress.codec.packets.blob import codec_of
from meterpress.codec.packets.layout import REGISTER_MASK
from meterpress.flows.data.compression import in_counts
from meterpress.flows.data.loading import read_table
from meterpress.flows.radio.link import Played
from meterpress.flows.radio.options import TransmitOptions
from meterpress.flows.radio.playing import play
from meterpress.flows.radio.policy import Policy
from meterpress.flows.radio.processors import PROCESSORS
from meterpress.flows.radio.radios import RADIOS
from meterpress.flows.radio.recordings import CHANNEL_SEPARATOR, recordings_of, total_of_a_count
from meterpress.flows.radio.report import Comparison, compared, total_traffic
from meterpress.quant.storage import load_meter_model
from meterpress.readings.raw import Metadata
from meterpress.readings.table import Table, channel_totals
from meterpress.readings.tidy.report import Report
from meterpress.readings.writer import check_extension, write_table

_USUAL_BYTES, _USUAL_PERIOD = 51, "4h"
_STAMP = "%Y-%m-%dT%H:%M:%S"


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
    codec_of(model)  # Refuses a model that has no packets.

    table = read_table(options.data, options.reading)
    grid, report = model.grid.in_unit(table.unit, table.source), Report(table.source)
    bound = in_counts(options.max_error, grid, options.round)
    policy = replace(policy, max_error=bound)
    recordings = recordings_of(table, grid, _first_value(options, grid), options.round, report)
    if "quality" in table.rows.columns:
        report.note("quality flags left out of the packets", table.present.drop_nulls("quality"))

    played = list(play(model, recordings, policy))
    _book(table, grid, played, report)
    traffic, sample, radio = total_traffic(played), compared(played), RADIOS[options.radio]
    comparison = Comparison.of(model, policy, PROCESSORS[options.cpu], sample)
    arrived = write_table([_packets(played, table.meta)], options.output)
    if traffic.largest > radio.limit:
        message = (
            f"payloads reach {traffic.largest} bytes, but with {radio.name} EU868 allows "
            f"{radio.limit}; lower --max-bytes, or acknowledge fewer channels"
        )
        warnings.warn(MeterpressWarning(message), stacklevel=2)
    return {
        "meters": len(played),
        "readings": sum(each.readings for each in recordings),
        "packets_sent": traffic.uplinks.total(),
        "packets_arrived": arrived,
        "mean_bytes": traffic.mean_bytes,
        "largest_bytes": max(traffic.uplinks),
        "table": str(options.output),
        "radio": options.radio,
        "cpu": options.cpu,
        "meters_compared": len(sample),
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


def _packets(played: list[Played], meta: Metadata) -> pl.DataFrame:
    """In the order sent. Times are in UTC, and say so if the readings had a zone."""
    names = [
        (each.meter, CHANNEL_SEPARATOR.join(n.channel for n in each.registers) or None)
        for each in (each.recording for each in played)
    ]
    meters = pl.DataFrame(names, {"meter": pl.String, "channels": pl.String}, orient="row")
    senders = np.arange(len(played)).repeat([len(each.times) for each in played])
    rows = meters[senders].with_columns(
        received=pl.Series([n for each in played for n in each.times], dtype=pl.Int64),
        payload=pl.Series([n for each in played for n in each.payloads], dtype=pl.Binary),
    )
    return rows.sort("received", maintain_order=True).select(
        "meter",
        pl.from_epoch("received").dt.to_string(_STAMP + "Z" if meta.zone else _STAMP),
        pl.col("payload").bin.encode("hex"),
        *(["channels"] if meta.channels else []),
    )


def _book(table: Table, grid: Grid, played: list[Played], report: Report) -> None:
    """The account's totals out are those that the server gets from the packets that arrived."""
    series, counts, lost = [], [], 0
    for each in played:
        for register, delivered in zip(each.recording.registers, each.delivered, strict=True):
            if delivered.in_readings + delivered.in_gaps != register.gain:
                raise report.refusal(
                    f"between two packets that arrived, meter {register.series!r} moved by 2^31 "
                    "counts or more, which the server cannot tell from a wrap; train with a "
                    "coarser --resolution"
                )
            series.append(register.series)
            counts.append((delivered.in_readings, delivered.in_gaps))
            lost += register.readings - delivered.readings
    in_readings, in_gaps = to_values(np.array(counts).T, grid.resolution)
    readings = pl.DataFrame({"meter": series, "value": in_readings})
    gaps = pl.DataFrame({"meter": series, "gap_total": in_gaps * total_of_a_count(grid)})
    out = channel_totals(pl.concat([readings, gaps], how="diagonal"), grid, "out")
    notes = note("readings in no run that arrived, whose total the registers give", lost)
    # Reading the table booked all of it as out.
    open_account()
    book(table.totals_in + out, merge_notes([table.meta.notes, table.notes, report.notes, notes]))
