"""From register values to packets, read back by the server."""

from dataclasses import replace

import numpy as np
import pytest
from radio import INTERVAL, MODEL, START, drained, heard, household, pushed, readings_of
from support import exact_only_model

from meterpress import Channel, Meter, MeterpressError, Pushed
from meterpress.base.grid import Grid
from meterpress.codec.packets.meter import packets_of


def hard_readings(random, net):
    """Zeros, tens, a common divisor, values past the symbols' range, and a spike."""
    scales = random.choice([0, 1, 10, 7, 50_000], 6).repeat(20)
    gains = scales * random.integers(-30 * net, 90, 120)
    gains[random.integers(120)] = 2**31 - 1
    return gains


@pytest.mark.parametrize("max_bytes", [11, 12, 24, 51, 242])
@pytest.mark.parametrize("bound", [0, 10, 3000])
def test_every_reading_is_within_its_bound_and_every_run_has_its_total(max_bytes, bound):
    random = np.random.default_rng(max_bytes + bound)
    gains = [hard_readings(random, net) for net in (False, True)]
    meter = Meter(MODEL, [Channel(max_error=bound), Channel(net=True, max_error=bound)])
    totals = [pushed(meter, n, gains[n], int(random.integers(1 << 30))) for n in range(2)]
    packets = drained(meter, max_bytes)
    assert max(map(len, packets)) <= max_bytes

    server = heard(packets)
    for channel in range(2):
        runs = np.sort(server.runs[server.runs["channel"] == channel], order=["start", "length"])
        starts, ends = runs["start"] - START, runs["start"] + runs["length"] - START
        assert np.array_equal(runs["register"], totals[channel][starts])
        assert np.array_equal(runs["end_register"], totals[channel][ends])
        # A reading that no run holds lies between two registers that are known.
        assert (starts[0], ends[-1]) == (0, 120)
        assert set(starts[1:] - ends[:-1]) <= {0, 1}
        for run, start, end in zip(runs, starts, ends, strict=True):
            errors = readings_of(server, run) - gains[channel][start:end]
            assert np.abs(errors).max(initial=0) <= run["bound"] <= bound


def test_a_packet_takes_the_oldest_readings_until_it_is_full():
    meter = Meter(MODEL)
    pushed(meter, 0, household(120))
    packets = drained(meter, 51)
    assert len(packets) > 2
    assert min(map(len, packets[:-1])) >= 48
    assert np.all(np.diff(np.sort(heard(packets).runs, order="packet")["start"]) > 0)


def test_meters_get_the_same_packets_together_as_alone():
    together, alone = ([Meter(MODEL, [Channel(max_error=n)]) for n in range(5)] for _ in range(2))
    for meters in (together, alone):
        for number, meter in enumerate(meters[1:]):
            pushed(meter, 0, household(9 * number, seed=number))
    assert packets_of(together, 20) == [each.packet(20) for each in alone]
    assert together[0].packet(20) == b""


@pytest.mark.parametrize("size", [2**16, 10**6, 2**32])
@pytest.mark.parametrize("net", [False, True])
def test_a_register_that_wraps_keeps_its_readings(size, net):
    meter, gains = Meter(MODEL, [Channel(size, net)]), household(40) - 150 * net
    gains = gains if net else np.abs(gains)
    pushed(meter, 0, gains, size - 500)
    server = heard(drained(meter, 242))
    assert np.array_equal(server.counts, gains)
    assert server.runs["end_register"][-1] % size == (size - 500 + gains.sum()) % size


def test_each_value_says_what_became_of_it():
    meter = Meter(MODEL, queue=12)

    def push(slot, value, late=0):
        return meter.push(0, (START + slot) * INTERVAL + late, value)

    assert push(0, 5000, late=-56) == push(1, 5100, late=56) == Pushed.STORED
    assert push(1, 5101) == Pushed.REPEATED
    assert push(2, 5200, late=57) == Pushed.OFF_GRID
    assert push(2, 0) == push(3, 0) == Pushed.FELL
    assert push(4, 5400) == Pushed.STORED
    # Reset, and counting again.
    assert (push(5, 3), push(6, 10)) == (Pushed.FELL, Pushed.STORED)
    assert [push(7, 20), push(8, 30), push(9, 40)] == [Pushed.STORED, Pushed.STORED, Pushed.FULL]
    runs = heard(drained(meter, 51)).runs[["start", "length", "register", "end_register"]].tolist()
    assert runs == [(START, 1, 5000, 5100), (START + 4, 0, 5400, 5400), (START + 6, 2, 10, 30)]
    assert push(10, 50) == Pushed.STORED
    assert heard(drained(meter, 51)).runs[["start", "register"]].tolist() == [(START + 10, 50)]


def test_the_widest_mark_fits_11_bytes_at_the_shortest_interval():
    model = replace(MODEL, grid=Grid(1_000_000, 24, 1))
    meter = Meter(model, [Channel(10**9, net=True)] * 16)
    meter.push(15, START * INTERVAL + 1, 10**9 - 1)
    [packet] = drained(meter, 11)
    assert heard([packet], models=[model]).runs[["channel", "register"]].tolist() == [
        (15, 10**9 - 1)
    ]


def test_what_waits_goes_under_the_next_model():
    meter, later = Meter(MODEL), exact_only_model(seed=1, preset="large")
    pushed(meter, 0, gains := household(60))
    packets = [meter.packet(30)]
    meter.load(later)
    server = heard(packets + drained(meter, 242), models=[MODEL, later])
    assert server.runs["model"].tolist() == [0, 1]
    assert np.array_equal(server.counts, gains)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda meter: meter.packet(10), "at least 11 bytes"),
        (lambda meter: meter.push(1, 900, 0), "no channel 1"),
        (lambda meter: meter.push(0, 900, -1), "cannot hold -1"),
        (lambda meter: meter.push(0, 1_700_000_100_000, 0), "seconds from 1970"),
        (lambda meter: meter.load(replace(MODEL, grid=Grid(60_000_000, 24, 1))), "same interval"),
        (lambda _: Meter(replace(MODEL, grid=Grid(500_000, 24, 1))), "whole seconds"),
        (lambda _: Meter(MODEL, [Channel()] * 17), "1 to 16 channels"),
        (lambda _: Channel(999_999), "power of two"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(MeterpressError, match=cause):
        call(Meter(MODEL))
