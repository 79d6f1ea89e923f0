"""Finds the candidates whose earlier symbols are most like the latest ones."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.exact.spec import COMPARED, LARGEST_FACTOR, TOO_FAR, Candidate
from meterpress.rtl.exact.arithmetic import added, flipped_if, multiply_step
from meterpress.rtl.exact.ports import WORD
from meterpress.rtl.store import small_rom
from meterpress.rtl.streams import no_reset, register

DISTANCE_BITS = TOO_FAR.bit_length()


def match_layout(length: int) -> data.StructLayout:
    """All ones stand for no match: the distance TOO_FAR, and an age beyond any window."""
    return data.StructLayout({"age": length.bit_length(), "distance": DISTANCE_BITS})


def keep_nearest(m: Module, best: Sequence[Any], age: Value, distance: Value, valid: Value) -> None:
    """Inserts a `valid` candidate among the `best` matches, after any that is as near."""
    entering = valid & (distance[DISTANCE_BITS:] == 0)
    distance = distance[:DISTANCE_BITS]
    entry = Cat(Cat(age, Const(0, len(best[0].age)))[: len(best[0].age)], distance)
    above, displaced = entry, Const(0)
    for held in best:
        nearer = distance < held.distance
        with m.If(entering & nearer):
            m.d.sync += held.eq(Mux(displaced, above, entry))
        above, displaced = held, nearer


class Matcher(wiring.Component):
    """After `clear`, takes three differences for each candidate in turn. It never stalls.

    `known` goes with the third, and a cycle without a difference must follow it. `best` has the
    nearest candidates 4 cycles after the third, in order.
    """

    def __init__(self, candidates: Sequence[Candidate], matches: int, length: int) -> None:
        self._candidates = candidates
        self._match = match_layout(length)
        inputs = {"clear": In(1), "valid": In(1), "difference": In(WORD), "known": In(1)}
        super().__init__({**inputs, "best": Out(data.ArrayLayout(self._match, matches))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        term, total = no_reset("term", COMPARED), no_reset("total", DISTANCE_BITS + 2)
        number = no_reset("number", range(max(len(self._candidates), 2)))
        layout = data.StructLayout(
            {"age": self._match["age"].shape, "factor": LARGEST_FACTOR.bit_length()}
        )
        rows = [{"age": each.slots, "factor": each.factor} for each in self._candidates]
        candidate = small_rom(m, "candidates", layout, rows, number)

        sign = self.difference[-1]
        with m.If(self.valid):
            # Each difference weighs half as much as the one before. The 1 in the second becomes 2.
            doubled = Mux(term[0], 0, Cat(term[1], total))
            m.d.sync += total.eq(added(doubled, flipped_if(self.difference[:-1], sign), sign))
            m.d.sync += term.eq(term.rotate_left(1))
        stages = no_reset("stages", 3)
        m.d.sync += stages.eq(Cat(self.valid & term[-1], stages))

        near, factor = total[:DISTANCE_BITS], candidate.factor
        possible = register(m, self.known, "known") & (total[DISTANCE_BITS:] == 0)
        half = multiply_step(Mux(factor[3], near, 0), factor[2], near)
        half = register(m, half[: DISTANCE_BITS + 2], "half")
        distance = multiply_step(multiply_step(half, factor[1], near), factor[0], near)
        distance = register(m, distance[: DISTANCE_BITS + 4], "distance")
        possible = register(m, register(m, possible, "possible"), "still_possible")

        best = [no_reset(f"match{rank}", self._match) for rank in range(len(self.best))]
        keep_nearest(m, best, candidate.age, distance, stages[-1] & possible)
        m.d.comb += self.best.eq(Cat(best))
        with m.If(stages[-1]):
            m.d.sync += number.eq(number + 1)
        with m.If(self.clear):
            m.d.sync += [number.eq(0), term.eq(1), *(each.eq(-1) for each in best)]
        return m
