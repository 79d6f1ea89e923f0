"""The streamed core's predictor: a window's symbols to each present reading's counts."""

from dataclasses import dataclass
from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.base.errors import MeterpressError
from meterpress.quant.exact.predictor import Predictor
from meterpress.rtl.contents import Contents
from meterpress.rtl.dataflow.folding import parts
from meterpress.rtl.dataflow.network import Dataflow
from meterpress.rtl.dataflow.plan import Plan, plan_network
from meterpress.rtl.exact.folded.features import FoldedFeatures
from meterpress.rtl.exact.folded.mixture import FoldedMixture, MixturePlan
from meterpress.rtl.exact.folded.slots import LEAST_PERIOD
from meterpress.rtl.exact.folded.timetable import Timetable
from meterpress.rtl.exact.ports import INTERVALS, WORDS
from meterpress.rtl.store import Store

# One cycle in this many is kept spare, so that the chain catches up after a stall.
_SPARE = 8


@dataclass(frozen=True, eq=False)
class PredictionPlan:
    """How each part of the chain is folded."""

    features: Timetable
    network: Plan
    mixture: MixturePlan

    @property
    def multipliers(self) -> int:
        return self.network.multipliers

    @property
    def cycles(self) -> int:
        """From one slot to the next, within a window and between windows."""
        return max(self.features.period, self.network.cycles, self.mixture.cycles)


def least_cycles(predictor: Predictor, length: int) -> int:
    """The smallest budget. Every part folds that far, whatever the predictor and the window."""
    return LEAST_PERIOD


def plan_prediction(
    contents: Contents, predictor: Predictor, length: int, cycles: int
) -> PredictionPlan:
    """Plans a slot in at most `cycles` cycles, and adds the network's tables to `contents`."""
    least = least_cycles(predictor, length)
    if cycles < least:
        raise MeterpressError(f"the predictor needs {least} cycles a reading, not {cycles}")
    aim = cycles - cycles // _SPARE
    features = Timetable(predictor.spec, length, aim)
    mixture = MixturePlan.of(len(predictor.spec.centres), aim)
    beats = features.width, mixture.width
    network = plan_network(contents, "predictor", [predictor.network], aim, beats)
    return PredictionPlan(features, network, mixture)


class Prediction(wiring.Component):
    """Takes a slot every `plan.cycles`, with no pause between windows.

    For each window, `symbols` has the lowest symbol, the coarseness and the reach, and then a
    symbol or UNKNOWN for each slot. `counts` has a beat for each present reading.
    """

    def __init__(self, plan: PredictionPlan, store: Store) -> None:
        self._plan, self._store = plan, store
        super().__init__({"symbols": In(WORDS), "counts": Out(INTERVALS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan = self._plan
        # A reading's points wait until the network and then the mixture have finished with it.
        waiting = parts(plan.network.latency + plan.mixture.cycles, plan.cycles)
        m.submodules.features = features = FoldedFeatures(plan.features, waiting)
        m.submodules.network = network = Dataflow(plan.network, self._store)
        m.submodules.mixture = mixture = FoldedMixture(plan.mixture)
        for source, sink in (
            (flipped(self.symbols), features.symbols),
            (features.features, network.inputs),
            (features.points, mixture.points),
            (network.outputs, mixture.outputs),
            (mixture.counts, flipped(self.counts)),
        ):
            connect(m, source, sink)
        return m
