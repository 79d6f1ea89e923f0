from dataclasses import replace

import numpy as np
import pytest
from support import exact_only_model, predicting_model

from meterpress import Frames, MeterpressError, decode, encode
from meterpress.codec.coding import decode_all
from meterpress.codec.exact.header import mask_sizes
from meterpress.quant.exact.builtin import builtin_model
from meterpress.sim.stimulus import exact_cases, hard_windows

BOUNDS = [0, 1, 10, 999, 2**20, 2**31 - 1]


@pytest.fixture(params=["trained", "random", "short"], scope="module")
def case(request, trained):
    """A model, and windows unlike any that it saw, some of them in tens or sevens."""
    model = {
        "trained": trained,
        "random": predicting_model(bound=10),
        "short": predicting_model(length=4, levels=(2,), size=8, classes=0),
    }[request.param]
    return model, *exact_cases(model, hard_windows(model))[:2]


def present(counts, missing):
    return np.where(missing, 0, counts).astype(np.int64)


@pytest.mark.parametrize("bound", BOUNDS)
def test_every_reading_keeps_its_bound_its_sign_and_its_gap(case, bound):
    model, counts, missing = case
    decoded = decode_all(model, encode(model, counts, missing, max_error=bound, exact_totals=True))
    truth = present(counts, missing)
    assert not decoded.faults.any()
    assert np.array_equal(decoded.missing, missing)
    assert (np.abs(decoded.counts - truth).max(axis=1) <= decoded.bounds).all()
    assert decoded.bounds.max() <= bound
    assert ((np.sign(decoded.counts) == np.sign(truth)) | (decoded.counts == 0)).all()
    assert decoded.has_total.all()
    assert np.array_equal(decoded.totals, truth.sum(axis=1))
    assert np.array_equal(decoded.counts.sum(axis=1), truth.sum(axis=1))


@pytest.mark.parametrize("bound", BOUNDS)
def test_every_frame_keeps_its_energy_unasked(case, bound):
    model, counts, missing = case
    decoded = decode_all(model, encode(model, counts, missing, max_error=bound))
    totals = present(counts, missing).sum(axis=1)
    assert (np.abs(decoded.counts.sum(axis=1) - totals) <= np.abs(totals) // 128).all()
    assert np.array_equal(decoded.totals[decoded.has_total], totals[decoded.has_total])


@pytest.mark.parametrize("kind", [{"max_error": 50}, {"max_error": 5000}, {"max_bytes": 16}])
@pytest.mark.parametrize("zeros", [0, 0.5])
def test_small_readings_are_not_rounded_away(trained, kind, zeros):
    random = np.random.default_rng(0)
    counts = random.integers(1, 9, (50, 96)) * (random.random((50, 96)) >= zeros)
    restored = decode(trained, encode(trained, counts, **kind))[0]
    assert restored.sum(axis=1) == pytest.approx(counts.sum(axis=1), rel=1 / 128)
    assert not restored[counts == 0].any()


@pytest.mark.parametrize("length", [1, 5, 96, 97, 1000])
@pytest.mark.parametrize("bound", [0, 7, 2**20])
def test_a_frame_holds_any_number_of_readings(length, bound):
    model = exact_only_model(preset="large")
    counts, missing = (
        np.resize(each, (20, length)) for each in exact_cases(model, hard_windows(model))[:2]
    )
    missing[:, -1] = False
    frames = encode(model, counts, missing, max_error=bound, exact_totals=True)
    (restored, gaps), truth = decode(model, frames), present(counts, missing)
    assert np.array_equal(gaps, missing)
    assert np.abs(restored - truth).max() <= bound
    windows = np.arange(0, length, model.grid.length)
    assert not np.add.reduceat(restored - truth, windows, axis=1).any()


def test_a_long_frame_keeps_its_running_total(trained, unseen):
    counts = unseen.counts[:120].reshape(4, -1) // 20
    errors = (decode(trained, encode(trained, counts, max_error=50))[0] - counts).cumsum(axis=1)
    a_week = counts.sum(axis=1) * 7 // 30
    assert (np.abs(errors[:, 95::96]).max(axis=1) <= a_week // 128).all()


def test_a_spike_costs_a_long_frame_little(trained, unseen):
    counts = np.repeat(unseen.counts[:30].reshape(1, -1) // 8, 2, axis=0)
    counts[1, 1000] = 200_000
    frames = encode(trained, counts)
    assert frames.sizes[1] < frames.sizes[0] + 40
    assert np.array_equal(decode(trained, frames)[0], counts)


def test_earlier_days_make_a_frame_smaller_and_are_needed_to_decode_it(trained, unseen):
    weeks = unseen.counts[:80].reshape(10, -1)
    context, days = weeks[:, :-96], weeks[:, -96:]
    frames = encode(trained, days, context=context)
    assert frames.sizes.sum() < encode(trained, days).sizes.sum()
    assert np.array_equal(decode(trained, frames, context)[0], days)
    with pytest.raises(MeterpressError, match="earlier readings as context"):
        decode(trained, frames)
    with pytest.raises(MeterpressError, match="damaged"):
        decode(trained, frames, context[::-1])


def test_frames_of_two_lengths_are_refused_together(trained):
    frames = [encode(trained, np.arange(length)[None])[0] for length in (96, 96, 50)]
    with pytest.raises(MeterpressError, match=r"frame 2 .* another number of readings"):
        decode(trained, Frames.of(frames))


def test_no_rows_give_no_frames(trained):
    for kind in ({}, {"max_bytes": 20}):
        frames = encode(trained, np.zeros((0, 96), int), **kind)
        assert decode(trained, frames)[0].shape == (0, 96)


@pytest.mark.parametrize("bound", BOUNDS)
def test_no_frame_is_more_than_two_bytes_above_bit_packing(case, bound):
    model, counts, missing = case
    sizes = encode(model, counts, missing, max_error=bound, exact_totals=True).sizes
    for size, row, gaps in zip(sizes, counts.tolist(), missing, strict=True):
        values = [value for value, gap in zip(row, gaps, strict=True) if not gap]
        width = max(max(values), ~min(values)).bit_length() + (min(values) < 0)
        assert size <= 2 + -(-(width * len(values) + len(row) * gaps.any()) // 8)


@pytest.mark.parametrize("kind", [{}, {"max_error": 500}, {"max_bytes": 11}, {"sketch": True}])
def test_flat_days_come_back_exactly_in_every_mode(trained, kind):
    counts = np.array([0, 7, -123_456, 2**31 - 1])[:, None].repeat(96, axis=1)
    assert np.array_equal(decode(trained, encode(trained, counts, **kind))[0], counts)


def test_frames_worked_out_on_paper():
    model = replace(predicting_model(length=4, levels=(2,), size=8, classes=0), tag=5)
    # Kind 3 and the tag; form 01, no gaps, width 00010; then 01 10 11 00.
    assert encode(model, [[1, 2, 3, 0]])[0].hex() == "c5426c"
    # Form 10, gaps, width 2 less one; the mask 0100; then 11 01 10 and padding.
    assert encode(model, [[-1, 9, 1, -2]], [[0, 1, 0, 0]])[0].hex() == "c5a14d80"


def test_the_predictor_beats_packing_on_unseen_meters(trained, unseen):
    packed = 96 / 8 * np.mean([int(each).bit_length() for each in unseen.counts.max(axis=1)])
    assert encode(trained, unseen.counts).sizes.mean() < 0.8 * packed


def test_a_model_without_a_predictor_uses_the_built_in_one(trained, unseen):
    older = replace(trained, predictor=None)
    frames = encode(older, unseen.counts[:50], max_error=3)
    own = encode(builtin_model(trained.grid), unseen.counts[:50], max_error=3)
    assert [each[3:] for each in frames] == [each[1:] for each in own]
    assert np.abs(decode(older, frames)[0] - unseen.counts[:50]).max() == 3


def test_a_frame_decodes_alone_as_it_does_among_others(trained, unseen):
    frames = encode(trained, unseen.counts, max_error=3)
    together = decode(trained, frames)[0]
    for row in (0, 127, 128, len(frames) - 1):
        assert encode(trained, unseen.counts[[row]], max_error=3)[0] == frames[row]
        assert np.array_equal(decode(trained, Frames.of([frames[row]]))[0][0], together[row])


@pytest.mark.parametrize("limit", [11, 51, 222])
def test_a_frame_fits_its_packet_at_a_tight_bound(trained, unseen, limit):
    counts = unseen.counts[::20]
    if limit > 11:
        counts = np.vstack([counts, hard_windows(trained)[0][:60].clip(-(2**24), 2**24)])
    frames = encode(trained, counts, max_bytes=limit)
    decoded = decode_all(trained, frames)
    assert frames.sizes.max() <= limit
    assert (np.abs(decoded.counts - counts).max(axis=1) <= decoded.bounds).all()
    lossy = np.flatnonzero(decoded.bounds)
    assert len(lossy)
    halved = [encode(trained, counts[[n]], max_error=decoded.bounds[n] // 2) for n in lossy[:40]]
    assert np.mean([each.sizes[0] > limit for each in halved]) > 0.7


def test_only_gaps_take_a_frame_past_its_packet(trained, unseen):
    missing = np.random.default_rng(0).random((8, 96)) < np.linspace(0, 0.7, 8)[:, None]
    frames = encode(trained, unseen.counts[:8], missing, max_bytes=11)
    assert frames.sizes[0] <= 11 < frames.sizes.max()
    assert (frames.sizes <= 11 + 3 * mask_sizes(missing)).all()
    assert np.array_equal(decode(trained, frames)[1], missing)


@pytest.mark.parametrize("bound", [0, 10])
def test_every_truncation_and_extension_is_refused(case, bound):
    model, counts, missing = case
    frames = list(encode(model, counts[:40], missing[:40], max_error=bound, exact_totals=True))
    cut = [frame[:size] for frame in frames for size in range(len(frame))]
    grown = [frame + extra for frame in frames for extra in (b"\0", b"\xff", b"\0\0")]
    assert decode_all(model, Frames.of(cut + grown)).faults.all()


def test_noise_never_crashes_and_spoils_no_neighbour(case):
    model, counts, missing = case
    random, good = np.random.default_rng(0), list(encode(model, counts, missing))
    packets = []
    for row in random.integers(len(good), size=3000):
        noise = bytearray(random.bytes(random.choice([1, 2, 3, 8, 60, 5000])))
        noise[0] = random.integers(4) << 6 | model.tag
        flipped = bytearray(good[row])
        flipped[random.integers(len(flipped))] ^= 1 << random.integers(8)
        packets += [noise, flipped, good[row % 7]]
    decoded = decode_all(model, Frames.of(packets))
    assert not decoded.faults[2::3].any()
    assert len(np.unique(decoded.counts[2::3], axis=0)) <= 7
    assert decoded.faults[::3].mean() > 0.8


def test_no_header_makes_the_decoder_run_on():
    model = predicting_model(length=4, levels=(2,), size=8, classes=0)
    packets = np.random.default_rng(0).integers(256, size=(1 << 18, 24), dtype=np.uint8)
    packets[:, 0] = 2 + np.arange(len(packets)) // (1 << 17) << 6 | model.tag
    packets[:, 1], packets[:, 2] = np.divmod(np.arange(len(packets)) % (1 << 16), 256)
    frames = Frames.from_sizes(packets.ravel(), np.full(len(packets), 24))
    assert decode_all(model, frames).faults.mean() > 0.9


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ({"max_error": -1}, "0 or more"),
        ({"max_error": 0.5}, "whole number"),
        ({"max_bytes": 7}, "at least 8"),
        ({"max_error": 1, "sketch": True}, "only one"),
    ],
)
def test_a_kind_that_makes_no_sense_is_refused(trained, kind, cause):
    with pytest.raises(MeterpressError, match=cause):
        encode(trained, np.zeros((1, 96), int), **kind)
