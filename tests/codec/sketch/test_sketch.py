import numpy as np
import pytest
from support import random_model

from meterpress import Frames, MeterpressError, decode, encode
from meterpress.codec.frames import BadFrame
from meterpress.codec.sketch.coding import sketch_fields
from meterpress.codec.sketch.packing import Fields, pack, unpack
from meterpress.quant.sketch.normaliser import Header
from meterpress.sim.stimulus import hard_windows

SHAPES = [
    {},
    {"length": 4, "levels": (256, 2, 3), "size": 8},
    {"length": 50, "levels": (3,) * 7 + (11, 11, 6, 64) + (2,) * 39, "size": 12},
    {"length": 2048, "levels": (4,) * 8, "size": 9},
]


def bits(frame):
    return "".join(f"{byte:08b}" for byte in frame)


def test_the_layout_bit_by_bit():
    model = random_model(length=10, levels=(5, 5, 5, 4) + (256,) * 6, size=8, framing=(6, 5))
    latents = np.array([[4, 0, 3, 2, 1, 2, 3, 4, 5, 6]] * 2, np.uint8)
    missing = np.array([[False] * 10, [False] * 9 + [True]])
    header = Header(
        np.array([1000, -3]), np.array([8, 2]), np.array([5, 7]), np.array([False, True])
    )
    short, long = pack(model, Fields(header, latents, missing, np.zeros(2, int)))
    tag, groups = f"{model.tag:06b}", "1100111 10 00000001 00000010 00000011"
    assert bits(short) == f"00 {tag} 010 01 0001111101000 {groups} 00000".replace(" ", "")
    mask = "0000000001 000000"
    assert bits(long) == f"01 {tag} 111 11 1 000010 000011 101 {groups} 00 {mask}".replace(" ", "")


@pytest.mark.parametrize("shape", SHAPES)
def test_size_total_gaps_and_sign_hold_for_any_window(shape):
    model = random_model(**shape)
    counts, missing = hard_windows(model)
    frames = encode(model, counts, missing, sketch=True)
    mask = -(-model.grid.length // 8)
    np.testing.assert_array_equal(
        frames.sizes, model.sketch.framing.size + mask * missing.any(axis=1)
    )
    np.testing.assert_array_equal(
        unpack(model, frames)[0].latents, sketch_fields(model, counts, missing).latents
    )

    restored, absent = decode(model, frames)
    present = np.ma.array(counts.astype(np.int64), mask=missing)
    np.testing.assert_array_equal(absent, missing)
    np.testing.assert_array_equal(restored.sum(axis=1), present.sum(axis=1))
    assert restored[present.min(axis=1) >= 0].min() == 0
    flat = present.min(axis=1) == present.max(axis=1)
    assert flat.sum() >= 6
    np.testing.assert_array_equal(restored[flat], present[flat].filled(0))


def test_a_frame_decodes_alone(trained, unseen):
    frames = encode(trained, unseen.counts, sketch=True)
    together = decode(trained, frames)[0]
    for row in (0, 700, len(frames) - 1):
        np.testing.assert_array_equal(
            decode(trained, Frames.of([frames[row]]))[0][0], together[row]
        )


def test_a_spike_and_an_export_come_back_in_place(trained):
    counts = np.full((2, 96), 300)
    counts[0, 40:48], counts[1, 40:64] = 115_000, -2000
    restored, _ = decode(trained, encode(trained, counts, sketch=True))
    assert 40 <= restored[0].argmax() < 48
    assert restored[1, 42:62].max() < -1000


def test_bad_frames_are_refused_with_their_row():
    model = random_model()
    good = encode(model, [range(24)], [[True] + [False] * 23], sketch=True)[0]
    cases = {good[:size]: "bytes, not 14" for size in range(1, len(good))}
    cases |= {
        b"": "empty",
        bytes([good[0] ^ 1]) + good[1:]: "model tag",
        bytes([good[0] | 128]): "damaged",
    }
    cases[good[:11] + b"\xff" * 3] = "damaged"
    for frame, reason in cases.items():
        with pytest.raises(BadFrame, match=f"frame 6000 .*{reason}"):
            decode(model, Frames.of([good] * 6000 + [frame]))


def test_random_bytes_decode_to_their_total_or_are_refused():
    model, random = random_model(levels=(4,) * 20, size=9), np.random.default_rng(0)
    decoded = 0
    for _ in range(2000):
        frames = Frames.of([bytes([model.tag]) + random.bytes(8)])
        try:
            counts, _ = decode(model, frames)
        except BadFrame:
            continue
        decoded += 1
        assert counts.sum() == unpack(model, frames)[0].header.total[0]
    assert 1000 < decoded < 2000


@pytest.mark.parametrize(
    ("counts", "missing", "cause"),
    [
        ([[0.5] * 24], None, "integers"),
        ([[2**31] * 24], None, "integers"),
        ([[1] * 23], None, "rows of 24"),
        ([[1] * 24], [[True] * 24], "no readings"),
    ],
)
def test_arrays_that_would_be_misread_are_refused(counts, missing, cause):
    with pytest.raises(MeterpressError, match=cause):
        encode(random_model(), counts, missing, sketch=True)
