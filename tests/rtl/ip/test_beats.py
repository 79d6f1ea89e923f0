"""The wrapper's reference, against cases worked out from docs/ip.md."""

import numpy as np
import pytest
from support import exact_only_model, predicting_model

import meterpress
from meterpress.rtl.ip.beats import Beat, answers, packet

MODEL = predicting_model(length=4, levels=(5,) * 4, size=8, classes=2)


def sketch(*readings):
    counts = np.ma.masked_equal([[-1 if each is None else each for each in readings]], -1)
    return meterpress.encode(MODEL, counts, sketch=True)[0]


def test_an_early_tlast_leaves_the_rest_missing_and_a_late_one_starts_another_window():
    frames, classes = answers(MODEL, packet([5, 60, 7, 80, 9], id=3))
    first, second = sketch(5, 60, 7, 80), sketch(9, None, None, None)
    assert frames == packet(first, 0b1000, 3) + packet(second, 0b0100, 3)
    assert [(beat.id, beat.last) for beat in classes] == [(3, False), (3, True)] * 2


def test_another_meter_ends_the_window():
    frames, _ = answers(MODEL, [Beat(5, id=1), *packet([6, 7, 8, 90], id=2)])
    assert frames == packet(sketch(5, None, None, None), 0b1100, 1) + packet(
        sketch(6, 7, 8, 90), 0, 2
    )


def test_an_empty_window_gives_one_byte_and_no_class():
    assert answers(MODEL, packet([5] * 4, user=0b11, id=9)) == ([Beat(0, 0b0001, 9, True)], [])


@pytest.mark.parametrize(
    ("model", "user", "options"),
    [
        (MODEL, 0b010, {}),
        (MODEL, 20 << 3 | 0b110, {"max_error": 20, "exact_totals": True}),
        (exact_only_model(7, length=4), 0, {"max_error": 7}),
    ],
)
def test_the_first_readings_tuser_asks_for_an_exact_frame(model, user, options):
    readings = [Beat(2**32 - 500, user), *packet([61, 700, 83])]
    frame = meterpress.encode(model, [[-500, 61, 700, 83]], **options)[0]
    assert answers(model, readings) == (packet(frame, 0b0010), [])
