"""Time, the check, and context that depends on acknowledgements."""

import numpy as np
import pytest
from radio import INTERVAL, MODEL, START, drained, heard, household, pushed, readings_of, receive
from support import exact_only_model

from meterpress import Channel, Meter
from meterpress.codec.packets.decoder import Refusal
from meterpress.codec.packets.server import Server

DAY = 86_400


def one_packet(model=MODEL, seed=0):
    pushed(meter := Meter(model), 0, household(16, seed), 12_345_678)
    return meter.packet(51)


@pytest.mark.parametrize(("days", "placed"), [(-2, True), (37, True), (-4, False), (60, False)])
def test_a_packet_is_placed_in_time_or_refused(days, placed):
    server = Server([MODEL])
    [refusal] = receive(server, [one_packet()], (START + 16) * INTERVAL + days * DAY)
    assert refusal == (Refusal.NONE if placed else Refusal.TIME)
    assert server.runs["start"].tolist() == [START] * placed


def test_damaged_packets_and_those_of_another_model_are_refused():
    random, good = np.random.default_rng(0), one_packet()
    number = int.from_bytes(good)
    flipped = [(number ^ 1 << bit).to_bytes(len(good)) for bit in range(8 * len(good))]
    resized = [good[:size] for size in range(len(good))] + [good + b"\0", good * 20]
    noise = [random.bytes(size) for size in random.integers(3, 52, 3000)]
    foreign = [one_packet(exact_only_model(seed=1), seed) for seed in range(20)]
    server = Server([MODEL])
    assert receive(server, flipped + resized + noise + foreign).all()
    assert not len(server.runs)


def live(days, downlink, lost=lambda: False, bound=0):
    """Four packets a window from two channels, and an acknowledgement after each window."""
    meter = Meter(MODEL, [Channel(max_error=bound), Channel(net=True)])
    gains = np.array([household(24 * days), household(24 * days, seed=1) - 200])
    totals = np.c_[[0, 0], gains.cumsum(axis=1)] + 50_000_000
    server, log = Server([MODEL]), []
    for slot in range(24 * days + 1):
        for channel in range(2):
            meter.push(channel, (START + slot) * INTERVAL, totals[channel, slot])
        if slot and slot % 6 == 0:
            arrived = [each for each in drained(meter, 51) if not lost()]
            assert not receive(server, arrived).any()
            log += arrived
        if slot and slot % 24 == 0:
            downlink(meter, server.acknowledgements().get(0, b""))
    return log, gains, totals


def check(log, gains, totals, bound=0):
    server = heard(log)
    for run in server.runs:
        channel, start = run["channel"], run["start"] - START
        assert run["register"] == totals[channel, start]
        assert run["end_register"] == totals[channel, start + run["length"]]
        assert (
            np.abs(readings_of(server, run) - gains[channel, start:][: run["length"]]).max()
            <= bound
        )
    return server


@pytest.mark.parametrize("bound", [0, 20])
def test_packets_with_context_decode_in_any_order(bound):
    def acknowledge(meter, downlink):
        assert meter.acknowledge(downlink) == 2

    log, gains, totals = live(10, acknowledge, bound=bound)
    shuffled = [log[n] for n in np.random.default_rng(0).permutation(len(log))]
    assert len(check(shuffled, gains, totals, bound).counts) == gains.size
    assert set(receive(Server([MODEL]), log[1:])[3:24]) == {Refusal.CONTEXT}


def test_without_a_downlink_every_packet_decodes_alone():
    log, gains, totals = live(2, lambda *_: None)
    for packet in log:
        assert len(check([packet], gains, totals).counts) == 12


def test_lost_late_and_damaged_acknowledgements_cost_no_reading():
    random, delayed, taken = np.random.default_rng(0), [], []

    def unreliable(meter, downlink):
        delayed.append(downlink)
        chosen = bytearray(delayed[-1 - min(random.geometric(0.6) - 1, len(delayed) - 1)])
        if random.random() < 0.3:
            chosen[random.integers(len(chosen))] ^= 1 << random.integers(8)
        taken.append(meter.acknowledge(bytes(chosen)) if random.random() < 0.8 else 0)

    log, gains, totals = live(30, unreliable, lambda: random.random() < 0.1)
    assert set(taken) == {0, 1, 2}
    assert len(check(log[::-1], gains, totals).counts) == 12 * len(log)


def test_the_check_covers_the_context():
    """Other readings with the same totals, as another bound gives them, are not taken for it."""
    exact, gains, totals = live(2, Meter.acknowledge)
    bounded, _, _ = live(2, Meter.acknowledge, bound=20)
    assert set(receive(Server([MODEL]), bounded[:4] + exact[4:])[4:]) == {Refusal.CONTEXT}
    assert len(check(exact + bounded, gains, totals, 20).counts) == 2 * gains.size


def test_a_log_decodes_from_the_start_of_any_era():
    log, gains, totals = live(30, Meter.acknowledge)
    first = -(-(-START % 2048) // 6)
    assert len(check(log[first:], gains, totals).counts) == 12 * (120 - first) > 240
    assert receive(Server([MODEL]), log[first + 1 :])[8:].all()
