"""The streamed core's exact path, and how it is folded to a budget of cycles a reading."""

import math
from dataclasses import dataclass
from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import connect, flipped

from meterpress.base.errors import MeterpressError
from meterpress.codec.exact.energy import MOST_LOWERINGS
from meterpress.quant.exact.predictor import Predictor
from meterpress.rtl.contents import Contents
from meterpress.rtl.exact import prediction
from meterpress.rtl.exact.passes.chain import Chain
from meterpress.rtl.exact.ports import framing
from meterpress.rtl.exact.prediction import Prediction, PredictionPlan, plan_prediction
from meterpress.rtl.exact.serial import SerialFraming
from meterpress.rtl.store import Store


@dataclass(frozen=True)
class _Cost:
    """The cycles that a part takes, as simulated on households' readings."""

    a_reading: float
    a_window: float

    def cycles(self, length: int) -> float:
        return self.a_reading + self.a_window / length


_PASSES = _Cost(10, 190)
_CODER = _Cost(20, 300)
# These two take turns.
_MICROCODE = _Cost(105, 1000)
_SERIAL_CODER = _Cost(100, 900)
# At most, a bound adds this to a reading in the microcode.
_MICROCODED_SEARCH = 50 * (MOST_LOWERINGS + 1)


@dataclass(frozen=True, eq=False)
class ExactPlan:
    """`cycles` is the expected number for a reading.

    Without `coders`, the microcoded planner and the serial coder are fast enough.
    """

    length: int
    coders: int
    prediction: PredictionPlan
    cycles: int

    @property
    def multipliers(self) -> int:
        return self.prediction.multipliers


def least_cycles(predictor: Predictor, length: int) -> int:
    return max(math.ceil(_PASSES.cycles(length)), prediction.least_cycles(predictor, length))


def plan_exact(contents: Contents, predictor: Predictor, length: int, cycles: int) -> ExactPlan:
    """The least logic that takes a reading in `cycles`, at the model's usual bound.

    Adds the predictor's tables to `contents`.
    """
    if cycles < (least := least_cycles(predictor, length)):
        raise MeterpressError(
            f"an exact reading needs at least {least} cycles in windows of {length}, not {cycles}"
        )
    planning, coding = (math.ceil(each.cycles(length)) for each in (_MICROCODE, _SERIAL_CODER))
    planning += _MICROCODED_SEARCH if predictor.bound else 0
    if cycles >= planning + coding:
        contents.shape.append("a microcoded planner")
        predicting = plan_prediction(contents, predictor, length, cycles - planning)
        return ExactPlan(length, 0, predicting, planning + max(coding, predicting.cycles))
    predicting = plan_prediction(contents, predictor, length, cycles)
    coders = math.ceil(_CODER.cycles(length) / cycles)
    expected = max(least, math.ceil(_CODER.cycles(length) / coders), predicting.cycles)
    return ExactPlan(length, coders, predicting, expected)


class ExactPath(wiring.Component):
    """From readings to exact or bounded frames, in the order of their windows.

    A `mode` is taken before a window's first reading; without one, the model's usual bound applies.
    A window that is all missing gives nothing. `size` has a frame's size while its bytes go out.
    """

    def __init__(self, plan: ExactPlan, store: Store) -> None:
        self._plan, self._store = plan, store
        members = framing(plan.length).members
        super().__init__({name: members[name] for name in ("readings", "mode", "frame", "size")})

    def elaborate(self, platform: Any) -> Module:
        m, plan, store = Module(), self._plan, self._store
        m.submodules.framing = frames = (
            Chain(plan.length, plan.coders, store)
            if plan.coders
            else SerialFraming(plan.length, store)
        )
        m.submodules.prediction = predictor = Prediction(plan.prediction, store)
        for source, sink in (
            (flipped(self.readings), frames.readings),
            (flipped(self.mode), frames.mode),
            (frames.symbols, predictor.symbols),
            (predictor.counts, frames.counts),
            (frames.frame, flipped(self.frame)),
        ):
            connect(m, source, sink)
        m.d.comb += self.size.eq(frames.size)
        return m
