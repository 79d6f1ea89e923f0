"""From a `Meter`'s packets to rows: no reading is wrong, and no energy is lost or invented."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from radio import INTERVAL, MODEL, START, drained, household
from support import exact_only_model

import meterpress
from meterpress import Account, BadPackets, Channel, Meter, Pushed
from meterpress.base.grid import Grid

OTHER = exact_only_model(seed=1)
GAINS = household(200)
SLOT = pl.col("time").dt.epoch("s") // INTERVAL - START
ENERGY = (pl.coalesce("value", "gap_total") * 1000).round().cast(pl.Int64)


def sent(gains, slot=0, register=5000, arrival=None, model=MODEL, every=16, **channel):
    """The rows of a log from a meter that has just started. `arrival` is the true first slot."""
    meter, rows = Meter(model, [Channel(**channel)]), []
    step, size = model.grid.interval // 10**6, Channel(**channel).register_size
    start = (START + slot) * INTERVAL
    for at, value in enumerate(np.cumsum([register, *gains]) % size):
        assert meter.push(0, start + at * step, value) == Pushed.STORED
        if (at and at % every == 0) or at == len(gains):
            received = (START + (slot if arrival is None else arrival)) * INTERVAL + at * step
            rows += [("a", received, each) for each in drained(meter, 200)]
    return rows


def log_of(rows):
    return pl.DataFrame(rows, ["meter", "received", "payload"], orient="row")


def decoded(rows, models=(MODEL, OTHER)):
    """With each row's `slot` and `counts`; and the account's notes by their first word."""
    with Account() as account:
        table = meterpress.decompress(log_of(rows), models)
    notes = {each["what"].split()[0]: each["count"] for each in account.summary()["notes"]}
    return table.with_columns(slot=SLOT, counts=ENERGY), notes


def gaps(table):
    rows = table.drop_nulls("gap_total")
    return rows.select("slot", pl.col("duration_s") // INTERVAL, "counts").rows()


def after(slots, register=5000):
    return register + int(GAINS[:slots].sum())


def test_lost_packets_leave_one_row_with_their_energy():
    rows = sent(GAINS[:96])
    table, notes = decoded([rows[5], rows[0], rows[3], rows[0]])
    assert gaps(table) == [(16, 32, GAINS[16:48].sum()), (64, 16, GAINS[64:80].sum())]
    present = table.drop_nulls("value")
    assert present["counts"].to_list() == GAINS[present["slot"]].tolist()
    assert (len(present), notes) == (48, {"repeated": 1})


def test_one_slot_is_a_reading_only_before_a_mark():
    rows = sent(GAINS[:8]) + sent([], 9, after(9)) + sent(GAINS[10:20], 10, after(10))
    table, _ = decoded(rows)
    assert table["counts"].to_list() == GAINS[:20].tolist()
    assert gaps(table) == [(9, 1, GAINS[9])]


@pytest.mark.parametrize("origin", [5000, 0, 70_000])
def test_overlapping_runs_merge_and_keep_the_exact_total(origin):
    bounded = sent(GAINS[:64], max_error=40)
    exact = sent(GAINS[21:43], 21, after(21, origin), model=OTHER)
    table, notes = decoded(exact + bounded)
    assert (table["slot"].to_list(), notes) == (list(range(64)), {})
    assert table[21:43]["counts"].to_list() == GAINS[21:43].tolist()
    assert (table["kind"] == "exact").sum() == 22
    assert ((table["counts"] - GAINS[:64]).abs() <= table["max_error"] * 1000 + 1e-6).all()
    assert table["counts"].sum() == GAINS[:64].sum()


@pytest.mark.parametrize("gains", [GAINS, np.full(200, 70)], ids=["varied", "steady"])
@pytest.mark.parametrize("net", [False, True])
@pytest.mark.parametrize("back", [1, 5, 40])
def test_after_a_step_back_the_later_clock_wins(gains, net, back):
    register = 5000 + gains[:33].sum()
    later = sent(gains[33:97], 33 - back, register, arrival=33, net=net)
    table, notes = decoded(sent(gains[:32], net=net) + later)
    kept = max(32 - back, 0)
    assert gaps(table) == [(32 - back, 1, gains[kept:33].sum())]
    assert table.drop_nulls("value")["counts"].to_list() == [*gains[:kept], *gains[33:97]]
    assert notes == {"clock": 1}


@pytest.mark.parametrize("wrong", [150, -900])
def test_a_spell_under_a_wrong_clock_is_counted_once(wrong):
    spell = sent(GAINS[33:47], wrong, after(33), arrival=33)
    table, _ = decoded(sent(GAINS[:32]) + spell + sent(GAINS[48:80], 48, after(48)))
    assert table.drop_nulls("value")["slot"].to_list() == [*range(32), *range(48, 80)]
    assert gaps(table) == [(32, 16, GAINS[32:48].sum())]


def test_without_its_arrival_a_wrong_clock_shows_by_the_register():
    spell = sent(GAINS[33:47], 150, after(33))
    table, notes = decoded(sent(GAINS[:32]) + spell + sent(GAINS[48:80], 48, after(48)))
    assert (table["counts"].sum(), table["slot"].max()) == (GAINS[:80].sum(), 79)
    assert notes == {"clock": 1}


@pytest.mark.parametrize(
    ("size", "register"), [(10**6, 10**6 - 5000), (1 << 32, (1 << 32) - 5000), (1 << 14, 11_000)]
)
def test_a_wrap_while_the_meter_is_off_loses_nothing(size, register):
    restarted = sent(GAINS[40:60], 40, after(40, register) % size, register_size=size)
    table, notes = decoded(sent(GAINS[:16], 0, register, register_size=size) + restarted)
    assert (gaps(table), notes) == ([(16, 24, GAINS[16:40].sum())], {})


@pytest.mark.parametrize(
    ("channel", "register"), [({}, 17), ({"register_size": 10**6}, 17), ({"net": True}, 0)]
)
def test_a_reset_books_no_spike(channel, register):
    rows = sent(GAINS[:16], 0, 600_000, **channel) + sent(GAINS[20:36], 20, register, **channel)
    table, notes = decoded(rows)
    assert table["counts"].to_list() == [*GAINS[:16], *GAINS[20:36]]
    assert notes == {"register": 1}


def through_a_meter(values, size):
    meter = Meter(MODEL, [Channel(size)])
    for slot, value in enumerate(values, START):
        meter.push(0, slot * INTERVAL, value)
    return decoded([("a", (START + len(values)) * INTERVAL, n) for n in drained(meter, 51)])


@pytest.mark.parametrize("register", [80_000_000, 98_000_000])
def test_a_reset_of_an_old_register_is_no_wrap(register):
    values = [*np.cumsum([register, *GAINS[:20]]), *np.cumsum([3, *GAINS[20:40]])]
    table, notes = through_a_meter(values, 10**8)
    assert table["counts"].to_list() == [*GAINS[:20], *GAINS[21:40]]
    assert notes == {"register": 1}


def test_a_steep_wrap_keeps_its_energy():
    gains = GAINS[:40] * 10_000 + 600_000
    table, _ = through_a_meter(np.cumsum([70_000_000, *gains]) % 10**8, 10**8)
    assert table["counts"].sum() == gains.sum() > 30_000_000


def test_a_register_that_counts_low_and_comes_back_books_no_spike():
    values = np.cumsum([1_000_000, *GAINS[:40]])
    values[20:24] = 7, 8, 9, 10
    table, _ = through_a_meter(values, 2**32)
    assert gaps(table) == [(19, 5, GAINS[19:24].sum())]
    assert table["counts"].sum() == GAINS[:40].sum()


def test_one_packet_with_a_wild_register_books_no_spike():
    rows = sent(GAINS[:64])
    wild = sent(GAINS[17:31], 17, 10**9)
    table, notes = decoded([rows[0], *wild, *rows[2:]])
    assert (gaps(table), notes) == ([(16, 16, GAINS[16:32].sum())], {"stretches": 1})


@pytest.mark.parametrize("net", [False, True])
def test_packets_that_contradict_each_other_are_both_left_out(net):
    rows = sent(GAINS[:64], net=net) + sent(GAINS[100:116], 16, after(16), net=net)
    with pytest.raises(BadPackets, match=r"row 2, meter 'a': .* contradict") as raised:
        decoded(rows)
    assert raised.value.packets["line"].to_list() == [2, 5]
    table = raised.value.readings.with_columns(slot=SLOT, counts=ENERGY)
    assert (gaps(table), len(table)) == ([(16, 16, GAINS[16:32].sum())], 49)


def test_models_may_differ_in_interval_and_resolution():
    slow = replace(OTHER, grid=Grid(2 * INTERVAL * 10**6, 24, 0.001))
    coarse = replace(OTHER, grid=Grid(INTERVAL * 10**6, 24, 0.01))
    rows = sent(GAINS[:16]) + sent([300, 400], 21, after(21), model=slow)
    table, notes = decoded(rows + sent([7, 8], 30, 900, model=coarse), [MODEL, slow, coarse])
    assert table[16:]["slot", "duration_s", "counts"].rows() == [
        *((16, 4500, GAINS[16:21].sum()), (21, 1800, 300), (23, 1800, 400)),
        *((30, 900, 70), (31, 900, 80)),
    ]
    assert notes == {"register": 1}


def test_beside_power_a_gap_has_energy_and_complete_spreads_it():
    model = replace(MODEL, grid=replace(MODEL.grid, unit="kW"))
    rows = sent(GAINS[:48], model=model)
    table = meterpress.decompress(log_of(rows[::2]), model)
    assert table["gap_total"].sum() == pytest.approx(GAINS[16:32].sum() / 4000, abs=1e-12)
    filled = meterpress.complete(table, method="linear")
    assert filled["value"].sum() == pytest.approx(GAINS[:48].sum() / 1000, abs=1e-9)


def rough_life(seed):
    """A meter's log, its channels' gains, and the gain that it measured at each slot of its clock.

    Its first and last packets arrive. It reboots, and its clock steps, at most once a day.
    """
    random = np.random.default_rng(seed)
    length, max_bytes = 400, random.choice([11, 24, 51])
    size, bound = int(random.choice([1 << 16, 10**5, 1 << 32])), int(random.choice([0, 0, 15]))
    channels = [Channel(size, max_error=bound), Channel(net=True, max_error=bound)]
    gains = np.array([household(length, seed), household(length, seed + 1) - 170])
    firsts = [[max(size - 30_000, 1)], [900_000]]
    registers = np.cumsum(np.hstack([firsts, gains]), axis=1) % [[size], [1 << 32]]
    meter, ahead, rows, measured = Meter(MODEL, channels), 0, [], []
    mishaps = {at + random.integers(20): random.integers(4) for at in range(60, length - 60, 100)}
    for at in range(length + 1):
        mishap = mishaps.get(at)
        if mishap == 0:
            meter = Meter(OTHER if meter.model is MODEL else MODEL, channels)
        elif mishap is not None:
            ahead += int(random.integers(2, 14) * (1 if mishap == 1 else -1))
        for channel in 0, 1:
            meter.push(channel, (START + at + ahead) * INTERVAL, registers[channel, at])
            if at < length:
                measured.append((str(seed), str(channel), at + ahead, gains[channel, at]))
        if at and at % 16 == 0:
            for payload in drained(meter, max_bytes):
                copies = random.choice(3, p=[0.12, 0.78, 0.1]) if 16 < at < length else 1
                received = (START + at) * INTERVAL
                rows += [(str(seed), received + n * 10**7, payload) for n in range(copies)]
    return rows, gains.sum(axis=1), measured


def check_rough_lives(seeds, folder, extension):
    rows, totals, measured = zip(*map(rough_life, seeds), strict=True)
    log = log_of([row for own in rows for row in own]).sample(fraction=1, shuffle=True, seed=0)
    meterpress.decompress_to(log, path := folder / f"readings.{extension}", [MODEL, OTHER])
    filled = meterpress.complete(path, method="linear")
    table = meterpress.decompress(log, [MODEL, OTHER])

    columns = ["meter", "channel", "slot", "truth"]
    truths = pl.DataFrame([row for own in measured for row in own], columns, orient="row")
    read = table.drop_nulls("value").with_columns(slot=SLOT).join(truths, columns[:3], "left")
    right = (ENERGY - pl.col("truth")).abs() <= pl.col("max_error") * 1000 + 1e-6
    assert read.group_by(columns[:3]).agg(right.any())["value"].all()
    assert table["value"].count() > 0.6 * len(truths)
    expected = {
        (str(seed), str(channel)): own[channel]
        for seed, own in zip(seeds, totals, strict=True)
        for channel in (0, 1)
    }
    for each, energy in (table, ENERGY), (filled, (pl.col("value") * 1000).round()):
        sums = each.group_by("meter", "channel").agg(energy.sum()).rows()
        assert {(meter, channel): total for meter, channel, total in sums} == expected
    steps = pl.col("time").diff().over("meter", "channel").dt.total_seconds()
    assert filled.select((steps == INTERVAL).all()).item()
    kept = filled.filter(~pl.col("estimated"))["time", "value"]
    assert_frame_equal(kept, table.drop_nulls("value")["time", "value"])


def test_loss_repeats_reboots_steps_and_wraps_keep_the_energy(tmp_path):
    check_rough_lives(range(6), tmp_path, "csv")


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_complete_adds_nothing_to_what_the_registers_gained(extension, tmp_path):
    """One meter starts late, with a gap. Another has only gaps, of which one is of weeks."""
    late = sent([], 30, 100) + sent(GAINS[:16], 50, 1100) + sent([], 70, after(16, 1107))
    marks = sent([], 3, 10) + sent([], 2500, 123_467) + sent([], 2600, 123_467)
    rows = sent(GAINS[:96]) + [("b", *n[1:]) for n in late] + [("c", *n[1:]) for n in marks]
    meterpress.decompress_to(log_of(rows), path := tmp_path / f"readings.{extension}", MODEL)
    filled = meterpress.complete(path)
    totals = filled.group_by("meter", maintain_order=True).agg(
        (pl.col("value") * 1000).round().sum(), pl.len()
    )
    assert totals.rows() == [
        ("a", GAINS[:96].sum(), 96),
        ("b", GAINS[:16].sum() + 1007, 40),
        ("c", 123_457, 2597),
    ]
