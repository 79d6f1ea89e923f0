import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from radio import MODEL, household, readings_of
from support import QUARTER_HOUR, tidy

import meterpress
from meterpress import Frames, Meter, MeterpressError, MeterpressWarning
from meterpress.cli import main
from meterpress.codec.packets.server import Server
from meterpress.flows.radio import report
from meterpress.quant.storage import to_bytes

START = datetime(2024, 1, 1)
FIRST = int(START.replace(tzinfo=UTC).timestamp()) // 900


def home(slots, seed=0, **more):
    return tidy(household(slots, seed) / 1000, **more)


@pytest.fixture
def sent(tmp_path):
    """Transmits, and gives the summary and the packets, with `received` in seconds."""

    def run(rows, **options):
        summary = meterpress.transmit(rows, MODEL, tmp_path / "packets.parquet", **options)
        seconds = pl.col("received").str.strip_suffix("Z").str.to_datetime().dt.epoch("s")
        packets = pl.read_parquet(summary["table"])
        return summary, packets.with_columns(seconds, pl.col("payload").str.decode("hex"))

    return run


def heard(packets):
    """One meter's runs, by channel and slot: (channel, start, register, readings)."""
    server, payloads = Server([MODEL]), Frames.of(packets["payload"])
    assert not server.receive(payloads, packets["received"], np.zeros(len(packets))).any()
    return sorted(
        (run["channel"], run["start"] - FIRST, run["register"], readings_of(server, run).tolist())
        for run in server.runs
    )


def notes_of(summary):
    return {" ".join(n["what"].split()[:2]): n["count"] for n in summary["account"]["notes"]}


@pytest.mark.parametrize(("every", "max_bytes"), [(16, 51), (5, 11), (200, 51)])
def test_the_packets_are_those_of_firmware_that_pushes_each_value(sent, every, max_bytes):
    meter, expected, registers = Meter(MODEL), [], np.cumsum([7000, *household(300)])

    def send(slot):
        expected.append((slot * 900, meter.packet(max_bytes)))

    for slot, value in enumerate(registers, FIRST):
        if meter.waiting == 125:
            send(slot)
        assert meter.push(0, slot * 900, value) == meterpress.Pushed.STORED
        if slot % every == 0 and slot > FIRST:
            send(slot)
            while meter.waiting >= every:
                send(slot)
    while meter.waiting:
        send(slot)
    _, packets = sent(home(300), every=f"{15 * every}min", max_bytes=max_bytes, first_register=7)
    assert packets["received", "payload"].rows() == expected


def test_a_size_alone_fills_packets_and_no_option_sends_every_four_hours(sent):
    _, full = sent(home(400), max_bytes=40)
    assert set(full["payload"].bin.size()[:-1]) <= set(range(36, 41))
    summary, timed = sent(home(192), first_register=1)
    assert timed["received"].to_list() == [(FIRST + n) * 900 for n in range(16, 193, 16)]
    assert summary["a_meter_day"][0]["packets"] == 6


@pytest.mark.parametrize("options", [{}, {"ack_every": "8h"}, {"max_error": 0.02}])
def test_after_any_loss_no_reading_is_wrong_and_the_totals_are_whole(sent, options):
    counts = [household(320, 1) - 200, household(320, 2)]
    rows = pl.concat(
        tidy(each / 1000).with_columns(channel=pl.lit(name))
        for name, each in zip(["net", "use"], counts, strict=True)
    )
    summary, packets = sent(rows, loss=0.5, max_bytes=120, **options)
    assert len(packets) == summary["packets_arrived"] < 0.7 * summary["packets_sent"]
    assert set(packets["channels"]) == {"net;use"}
    runs, bound = heard(packets), 1000 * options.get("max_error", 0)
    for channel, start, register, readings in runs:
        true = counts[channel][start : start + len(readings)]
        assert np.abs(readings - true).max() <= bound
        assert (register, sum(readings)) == (counts[channel][:start].sum() % 2**32, true.sum())
    for channel, totals in enumerate(summary["account"]["channels"]):
        own = [run for run in runs if run[0] == channel]
        assert (own[0][1], own[-1][1] + len(own[-1][3])) == (0, 320)
        assert totals["in"] == totals["out"] == counts[channel].sum() / 1000
    assert notes_of(summary) == {"readings in": 640 - sum(len(run[3]) for run in runs)}


def test_a_confirmed_packet_is_charged_for_each_try(sent):
    summary, packets = sent(home(16), loss=0.95)
    [ours, _] = summary["a_meter_day"]
    assert len(packets) == 1
    assert ours["packets"] == 6 * summary["packets_sent"] > 6
    assert ours["downlinks"] == 6


def test_acknowledged_packets_need_their_context_and_downlinks_cost_energy(sent):
    summary, packets = sent(home(192), ack_every="1d")
    second_day = packets[6:]
    payloads = Frames.of(second_day["payload"])
    assert Server([MODEL]).receive(payloads, second_day["received"], [0] * 6)[:4].all()
    ours, rice = summary["a_meter_day"]
    assert (ours["downlinks"], rice["downlinks"]) == (1, 0)
    assert ours["radio_mJ"] == pytest.approx(3.3 * (44 * ours["airtime_s"] + 9.7 * 0.056576))


def test_a_meters_packets_do_not_depend_on_the_others(sent):
    def meter(name, channel, seed):
        return home(200 + 50 * seed, seed, meter=name).with_columns(channel=pl.lit(channel))

    options = {"loss": 0.3, "ack_every": "8h"}
    own = meter("b", "z", 0)
    _, alone = sent(own, **options)
    _, together = sent(pl.concat([meter("a", "x", 1), own, meter("c", "y", 2)]), **options)
    assert together.filter(meter="b").equals(alone)
    assert together["received"].is_sorted()
    assert not sent(own, seed=1, **options)[1].equals(alone)


def test_what_was_not_measured_travels_as_a_gap(sent):
    rows = tidy([0.1, None, 0.2, 0.3004, 0.3996, 0.5, None, 0.6]).with_columns(
        time=pl.Series([START + n * QUARTER_HOUR for n in (0, 1, 2, 3, 4, 5, 6, 9)]),
        duration_s=pl.Series([900] * 6 + [2700, 900]),
        gap_total=pl.Series([None] * 6 + [5.0, None]),
        kind=pl.Series(["exact", None, "exact", "estimated", "estimated", "exact", None, "exact"]),
    )
    summary, packets = sent(rows)
    runs = [(0, 0, [100]), (2, 100, [200]), (5, 1000, [500]), (9, 6500, [600])]
    assert [run[1:] for run in heard(packets)] == runs
    assert notes_of(summary) == {"estimated or": 2, "gaps sent": 1, "missing readings": 1}
    [totals] = summary["account"]["channels"]
    assert (totals["in"], totals["out"], totals["in_gaps"]) == (7.1, 7.1, 5.7)


@pytest.mark.parametrize("options", [{"every": "1s"}, {"max_bytes": 51}, {"every": "400d"}])
def test_a_long_absence_takes_no_time_and_makes_no_packet_too_old(sent, options):
    rows = pl.concat([home(5), home(5, 1, start=START + timedelta(days=20_000))])
    runs = heard(sent(rows, **options)[1])
    assert [n for run in runs for n in run[3]] == [*household(5), *household(5, 1)]
    assert runs[-1][1] + len(runs[-1][3]) == 20_000 * 96 + 5


def in_channels(*names):
    return pl.concat(home(4).with_columns(channel=pl.lit(str(name))) for name in names)


def with_gap(total):
    return tidy([0.1, 0.1, None, 0.1]).with_columns(
        duration_s=900, gap_total=pl.Series([None, None, total, None])
    )


HALF_HOURS = home(9, step=2 * QUARTER_HOUR)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (HALF_HOURS, {}, "30 min apart"),
        (home(9, start=START + timedelta(minutes=5)), {}, "not a multiple of 15 min since 1970"),
        (tidy([0.1, 0.1234]), {}, "pass --round"),
        (with_gap(0.1234), {}, "gap .* pass --round"),
        (home(9, start=datetime(1969, 12, 31, 23)), {}, "from 1970 to February 2106"),
        (home(9, start=datetime(2106, 2, 7, 5)), {}, "from 1970 to February 2106"),
        (in_channels(*range(17)), {}, "17 channels"),
        (in_channels("a;b"), {}, "rename the channel 'a;b'"),
        (with_gap(2**31 / 1000), {}, r"2\^31 counts"),
        (tidy([2e6, 1e6] * 40), {"loss": 0.9}, r"between two packets .* 2\^31"),
        (home(9).with_columns(kind=pl.lit("estimated")), {}, "every reading is marked"),
        (home(9), {"first_register": 5e6}, "--first-register cannot"),
        (home(9), {"every": "1500ms"}, "whole seconds"),
        (home(9), {"max_bytes": 10}, "from 11 to 255"),
        (home(9), {"loss": 1}, "from 0 to 0.99"),
        (home(9), {"max_error": -1}, "0 or more"),
    ],
)
def test_what_packets_cannot_carry_is_refused(sent, tmp_path, rows, options, cause):
    with pytest.raises(MeterpressError, match=cause):
        sent(rows, **options)
    assert not list(tmp_path.iterdir())


def test_a_payload_that_the_rate_does_not_allow_is_named(sent):
    with pytest.warns(MeterpressWarning, match="lora-sf12 EU868 allows 51"):
        summary, _ = sent(home(200), max_bytes=100, radio="lora-sf12")
    assert [each["payloads_fit"] for each in summary["by_radio"]] == [True] * 3 + [False] * 3


def test_a_large_file_is_compared_on_some_meters_and_written_whole(sent, monkeypatch):
    monkeypatch.setattr(report, "_MOST_READINGS", 64)
    summary, packets = sent(pl.concat(home(32, meter=name) for name in "abcd"))
    assert (summary["meters_compared"], len(packets)) == (2, 8)
    assert [each["packets"] for each in summary["a_meter_day"]] == [6, 6]


def test_the_command_writes_utc_and_says_that_rice_beats_a_random_model(tmp_path, capsys):
    (model := tmp_path / "model.safetensors").write_bytes(to_bytes(MODEL))
    home(32).write_csv(data := tmp_path / "local.csv")
    output = tmp_path / "packets.csv"
    line = ["transmit", data, "--model", model, "-o", output, "--timezone", "Europe/Zurich"]
    assert main(list(map(str, line))) == 0
    printed = capsys.readouterr().out
    assert "Rice wins with every radio" in printed
    assert "estimated" in printed
    assert output.read_text().startswith("meter,received,payload\na,2024-01-01T00:00:00Z,")
    assert main([*map(str, line), "--json"]) == 0
    assert all(each["source"] for each in json.loads(capsys.readouterr().out)["constants"])


@pytest.mark.parametrize(("after", "slots"), [([], 2), ([None, None, 0.4], 3)])
def test_decompress_never_takes_a_lone_estimate_for_a_reading(sent, after, slots):
    rows = tidy([0.1, 0.2, 0.3, *after])
    kinds = pl.when(value=0.3).then(pl.lit("estimated")).otherwise(pl.lit("exact"))
    decoded = meterpress.decompress(sent(rows.with_columns(kind=kinds))[0]["table"], MODEL)
    assert decoded["value"].drop_nulls().to_list() == [0.1, 0.2, *after[2:]]
    assert decoded.drop_nulls("gap_total")["gap_total", "duration_s"].rows() == [(0.3, 900 * slots)]
