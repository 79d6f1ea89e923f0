"""The wrapper's reference: what it gives for any run of beats. docs/ip.md has the rules."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntFlag
from typing import NamedTuple

import numpy as np

from meterpress.codec.coding import classify, encode
from meterpress.codec.exact.modes import WITH_TOTAL, encode_in_modes
from meterpress.quant.model import Model

BOUND_SHIFT = 3


class Asked(IntFlag):
    """The low bits of `s_axis_tuser`. An exact frame's bound is above them."""

    MISSING = 1
    EXACT = 2
    EXACT_TOTAL = 4


class Told(IntFlag):
    """`m_axis_tuser`."""

    EMPTY = 1
    EXACT = 2
    CUT_SHORT = 4
    WITHOUT_LAST = 8


class Beat(NamedTuple):
    """`data` is unsigned."""

    data: int
    user: int = 0
    id: int = 0
    last: bool = False


def packet(words: Iterable[int], user: int = 0, id: int = 0) -> list[Beat]:
    beats = [Beat(int(word) & 0xFFFFFFFF, int(user), id) for word in words]
    return [*beats[:-1], beats[-1]._replace(last=True)]


def answers(model: Model, readings: Sequence[Beat]) -> tuple[list[Beat], list[Beat]]:
    """The beats of `m_axis` and of `m_axis_class`. `model` is the part that the core holds."""
    frames, classes = [], []
    for window in _windows(readings, model.grid.length):
        frame, told, result = _answer(model, window)
        if len(window) < model.grid.length:
            told |= Told.CUT_SHORT
        if not window[-1].last:
            told |= Told.WITHOUT_LAST
        frames += packet(frame, told, window[0].id)
        classes += packet(result, id=window[0].id) if result else []
    return frames, classes


def _windows(readings: Sequence[Beat], length: int) -> Iterator[list[Beat]]:
    """A window that is still open after the last reading is left out."""
    window: list[Beat] = []
    for beat in readings:
        if window and beat.id != window[0].id:
            yield window
            window = []
        window.append(beat)
        if beat.last or len(window) == length:
            yield window
            window = []


def _answer(model: Model, window: list[Beat]) -> tuple[bytes, Told, list[int]]:
    """The frame, its kind, and the words of its class."""
    padded = window + [Beat(0, Asked.MISSING)] * (model.grid.length - len(window))
    counts = np.array([[beat.data for beat in padded]], np.uint32).view(np.int32)
    missing = np.array([[bool(beat.user & Asked.MISSING) for beat in padded]])
    if missing.all():
        return b"\0", Told.EMPTY, []
    asked = window[0].user
    if model.predictor and (asked & Asked.EXACT or model.sketch is None):
        mode = model.predictor.bound
        if asked & Asked.EXACT:
            mode = asked >> BOUND_SHIFT | (WITH_TOTAL if asked & Asked.EXACT_TOTAL else 0)
        return encode_in_modes(model, counts, missing, np.array([mode]))[0], Told.EXACT, []
    sketches = encode(model, counts, missing, sketch=True)
    if model.classifier is None:
        return sketches[0], Told(0), []
    [label], [probabilities] = classify(model, sketches)
    return sketches[0], Told(0), [int(label) << 8 | int(each) for each in probabilities]
