"""The network's outputs and a reading's points to the range coder's counts, in several lanes."""

from dataclasses import dataclass
from typing import Any, Self

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.quant.exact.mixture import HIGHEST_WEIGHT, OUTPUT, SUM_SHIFT
from meterpress.quant.exact.spec import SYMBOL_BITS, SYMBOLS
from meterpress.rtl.dataflow.delays import Delays
from meterpress.rtl.exact.arithmetic import added, chosen, named
from meterpress.rtl.exact.folded.ports import points_of
from meterpress.rtl.exact.folded.queue import QUEUE_CYCLES, ClaimedQueue
from meterpress.rtl.exact.folded.shares import SHARE_CYCLES, WEIGHT, Share
from meterpress.rtl.exact.ports import COUNT_BITS, INTERVALS, SYMBOL
from meterpress.rtl.streams import beats, moves, no_reset, register

# Each pass sums the mixture from one symbol up: the lowest, the reading's own, and the next.
_PASSES = _LOWEST, _OWN, _NEXT = range(3)
_WEIGHTLESS = Const(-1 << OUTPUT.bits, WEIGHT)


@dataclass(frozen=True)
class MixturePlan:
    """Each of `lanes` has `turns` of the components. The network gives `width` outputs a beat."""

    centres: int
    lanes: int
    width: int

    @classmethod
    def of(cls, centres: int, cycles: int) -> Self:
        """The fewest lanes and the narrowest beats for `cycles`, which is at least 4."""
        lanes = -(-centres // ((cycles - 1) // len(_PASSES)))
        # A beat has one output or whole pairs, so that a weight's place in it is fixed.
        return cls(centres, lanes, 1 if 2 * centres < cycles else 2 * -(-centres // (cycles - 1)))

    @property
    def turns(self) -> int:
        return -(-self.centres // self.lanes)

    @property
    def beats(self) -> int:
        return -(-2 * self.centres // self.width)

    @property
    def cycles(self) -> int:
        return max(len(_PASSES) * self.turns, self.beats) + 1


class FoldedMixture(wiring.Component):
    """Takes `plan.cycles` a reading, and about 20 more until its counts leave.

    It gathers a reading's outputs while it works on the one before. Each lane gives a share a
    cycle, and never stalls: a reading starts only once the queue of counts has room for it.
    """

    def __init__(self, plan: MixturePlan) -> None:
        self._plan = plan
        outputs = beats(OUTPUT, plan.width)
        inputs = {"outputs": In(outputs), "points": In(points_of(plan.centres))}
        super().__init__({**inputs, "counts": Out(INTERVALS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, points = self._plan, self.points.payload
        # From a turn to the sum of its lanes' shares.
        lag = 1 + SHARE_CYCLES + (plan.lanes - 1).bit_length()
        in_flight = (lag + 3 + QUEUE_CYCLES) // plan.cycles + 2
        m.submodules.queue = queue = ClaimedQueue(INTERVALS, in_flight)
        connect(m, queue.out, flipped(self.counts))

        starts, running = Signal(), Signal()
        turn, passes = Signal(range(max(plan.turns, 2))), Signal(range(len(_PASSES)))
        gathered, outputs, lift = self._gather(m, starts)
        final = turn == plan.turns - 1
        m.d.comb += [
            starts.eq(gathered & self.points.valid & queue.room & ~running),
            queue.claim.eq(starts),
            self.points.ready.eq(final & (passes == _NEXT)),
        ]
        with m.If(starts):
            m.d.sync += running.eq(1)
        with m.If(running):
            m.d.sync += [turn.eq(Mux(final, 0, turn + 1)), passes.eq(passes + final)]
        with m.If(self.points.ready):
            m.d.sync += [running.eq(0), passes.eq(_LOWEST)]

        x = no_reset("x", SYMBOL)
        lowest = Mux(points.negative, -SYMBOLS, 0)
        m.d.sync += x.eq(Mux(passes == _LOWEST, lowest, points.symbol))
        after = register(m, passes == _NEXT, "after")
        shares = []
        for lane in range(plan.lanes):
            m.submodules[f"lane{lane}"] = share = Share()
            m.d.comb += [share.x.eq(x), share.after.eq(after), share.lift.eq(lift)]
            own = range(lane, plan.centres, plan.lanes)
            for name, values in {
                "centre": [points.centres[n] for n in own],
                "weight": [outputs[2 * n] for n in own] + [_WEIGHTLESS] * (plan.turns - len(own)),
                "sharpness": [outputs[2 * n + 1] for n in own],
            }.items():
                value = register(m, chosen(turn, values), f"{name}{lane}")
                m.d.comb += getattr(share, name).eq(value)
            shares.append(share.upper)

        # Each symbol from x up has a count of 1 besides its share.
        symbols = added(Cat(~x[:SYMBOL_BITS], x[SYMBOL_BITS]), Const(0), ~after)
        ends = Cat(running & final & (passes == each) for each in _PASSES)
        self._add_up(
            m,
            queue,
            _summed(m, shares),
            Delays(m, symbols, "symbols")[lag - 1],
            Delays(m, turn == 0, "opens")[lag],
            Delays(m, ends, "ends", reset=True)[lag + 1],
        )
        return m

    def _gather(self, m: Module, starts: Value) -> tuple[Signal, list[Value], Signal]:
        """Whether a reading's outputs are in; after `starts`, those; and a cycle later, `lift`."""
        plan, port = self._plan, self.outputs
        layout = data.ArrayLayout(OUTPUT.bits, plan.beats * plan.width)
        incoming, held = no_reset("incoming", layout.size), no_reset("held", layout.size)
        gathered, first, odd = Signal(), Signal(init=1), Signal()
        m.d.comb += port.ready.eq(~gathered)
        with m.If(moves(port)):
            beat = Value.cast(port.payload.data)
            m.d.sync += incoming.eq(Cat(incoming[len(beat) :], beat))
            m.d.sync += [gathered.eq(port.payload.last), first.eq(port.payload.last)]
            if plan.width == 1:
                m.d.sync += odd.eq(~odd)
        with m.If(starts):
            m.d.sync += [held.eq(incoming), gathered.eq(0)]

        top, lift = no_reset("top", OUTPUT.bits), no_reset("lift", WEIGHT)
        heaviest = _greatest(m, [layout(incoming)[n] for n in range(-plan.width, 0, 2)])
        has_weights = register(m, moves(port) & ~odd, "has_weights")
        with m.If(has_weights & (register(m, first, "was_first") | (heaviest > top))):
            m.d.sync += top.eq(heaviest)
        with m.If(register(m, starts, "started")):
            m.d.sync += lift.eq(HIGHEST_WEIGHT - top)
        return gathered, list(layout(held)), lift

    def _add_up(
        self, m: Module, queue: ClaimedQueue, shares: Value, symbols: Value, opens: Value, ends: Any
    ) -> None:
        """A sum starts from `symbols` when it `opens`. `ends` has a bit for each pass's sum."""
        upper, whole = (no_reset(name, SUM_SHIFT + COUNT_BITS) for name in ("upper", "whole"))
        m.d.sync += upper.eq(shares + Mux(opens, symbols << SUM_SHIFT, upper))
        with m.If(ends[_LOWEST]):
            m.d.sync += whole.eq(upper)
        lower = register(m, (whole - upper)[SUM_SHIFT:][:COUNT_BITS], "lower")
        ended, below = register(m, ends, "ended", reset=True), no_reset("below", COUNT_BITS)
        with m.If(ended[_OWN]):
            m.d.sync += below.eq(lower)
        m.d.sync += queue.write.eq(ended[_NEXT])
        m.d.comb += [
            queue.word.total.eq(whole[SUM_SHIFT:]),
            queue.word.below.eq(below),
            queue.word["count"].eq(register(m, lower - below, "count")),
        ]


def _summed(m: Module, terms: list[Value]) -> Value:
    """Their sum, after a cycle for each level of a tree."""
    while len(terms) > 1:
        pairs = [terms[n : n + 2] for n in range(0, len(terms), 2)]
        terms = [register(m, sum(pair[1:], pair[0]), "shares") for pair in pairs]
    return terms[0]


def _greatest(m: Module, values: list[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    a, b = _greatest(m, values[::2]), _greatest(m, values[1::2])
    return named(m, "heavier", Mux(a > b, a, b))
