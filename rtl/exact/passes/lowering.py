"""The third pass: the search for the lowering at which a window's errors cancel."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.codec.exact.energy import MOST_LOWERINGS
from meterpress.rtl.exact.passes import records
from meterpress.rtl.exact.passes.records import STEP_BITS
from meterpress.rtl.exact.passes.replay import Replay
from meterpress.rtl.exact.passes.rounding import Rounding
from meterpress.rtl.exact.passes.steps import copied, negated_if, signed_sum, withdraw_when_taken
from meterpress.rtl.streams import Presets, moves, no_reset, register


class Lowering(wiring.Component):
    """Bisects as `codec.exact.energy.balancing` does, and then quantizes the window.

    Each lowering tried takes a cycle a reading, and 12 more. Quantizing takes 2 a reading.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        super().__init__(
            {
                "divided": In(stream.Signature(records.DIVIDED)),
                "lattice": In(stream.Signature(records.lattice(length))),
                "quantized": Out(stream.Signature(records.QUANTIZED)),
                "window": Out(stream.Signature(records.choices(length))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        preset, window = Presets(m), self.window.payload
        m.submodules.replay = replay = Replay(records.DIVIDED, self._length)
        m.submodules.rounding = rounding = Rounding()
        connect(m, flipped(self.divided), replay.inputs)
        connect(m, replay.outputs, rounding.divided)
        lattice: Any = no_reset("lattice", self.lattice.payload.shape())
        names = "lowering", "best", "low", "high"
        lowering, best, low, high = (no_reset(name, STEP_BITS) for name in names)
        step, tries = Cat(1, lattice.reach), no_reset("tries", range(MOST_LOWERINGS + 1))
        first, final, starting = no_reset("first"), no_reset("final"), Signal()
        m.d.comb += [
            *copied(lattice, window),
            window.lowering.eq(lowering),
            window.first_point.eq(register(m, (step - lowering)[:STEP_BITS], "first_point")),
            rounding.reach.eq(lattice.reach),
            rounding.lowering.eq(lowering),
            rounding.first_point.eq(window.first_point),
            replay.requests.payload.reads.eq(1),
            replay.requests.payload.frees.eq(final),
            replay.requests.valid.eq(starting),
        ]
        self._send(m, rounding.rounded, final)
        stays_plain = self._tally(m, rounding.rounded, starting)

        least = no_reset("least", len(window.left))
        positive = register(m, ~window.left_negative & window.left.any(), "positive")
        better = register(m, window.left < least, "better")
        middle = register(m, (low + high)[1:], "middle")
        ends = no_reset("ends")
        off = register(m, window.left > lattice.tolerance, "off")
        m.d.comb += window.settles.eq(off | lattice.exact_total)

        with m.FSM():
            with m.State("TAKE"):
                for each in (lowering, best, low, tries):
                    preset(each)
                m.d.comb += self.lattice.ready.eq(1)
                m.d.sync += [lattice.eq(self.lattice.payload), first.eq(1)]
                with m.If(self.lattice.valid):
                    m.next = "BEGIN"
            with m.State("BEGIN"):
                m.d.sync += [high.eq(step), final.eq(lattice.reach == 0)]
                m.next = "START"
            with m.State("START"):
                m.d.comb += starting.eq(1)
                with m.If(replay.requests.ready):
                    m.next = "ROUND"
            with m.State("ROUND"), m.If(moves(rounding.rounded) & rounding.rounded.payload.last):
                m.next = "MEASURE"
            with m.State("MEASURE"):
                m.next = "COMPARE"
            with m.State("COMPARE"):
                m.next = "NARROW"
                with m.If(final):
                    m.next = "OFFER"
            with m.State("NARROW"):
                with m.If(first | better):
                    m.d.sync += [best.eq(lowering), least.eq(window.left)]
                with m.If(~first & positive):
                    m.d.sync += high.eq(lowering)
                with m.Else():
                    m.d.sync += low.eq(lowering)
                m.next = "HALVE"
            with m.State("HALVE"):
                m.d.sync += ends.eq((first & stays_plain) | (tries == MOST_LOWERINGS))
                m.next = "DECIDE"
            with m.State("DECIDE"):
                m.d.sync += [final.eq(ends | (middle == low)), tries.eq(tries + 1), first.eq(0)]
                m.next = "CHOOSE"
            with m.State("CHOOSE"):
                m.d.sync += lowering.eq(middle)
                with m.If(final):
                    m.d.sync += lowering.eq(best)
                m.next = "START"
            with m.State("OFFER"):
                m.d.comb += self.window.valid.eq(1)
                with m.If(self.window.ready):
                    m.next = "TAKE"
        preset.apply()
        return m

    def _send(self, m: Module, rounded: Any, final: Signal) -> None:
        """Gives the readings of the `final` pass."""
        quantized, reading = self.quantized, rounded.payload
        record: Any = no_reset("record", records.QUANTIZED)
        m.d.comb += [quantized.payload.eq(record), rounded.ready.eq(~quantized.valid)]
        withdraw_when_taken(m, quantized)
        with m.If(~quantized.valid):
            m.d.sync += [
                *copied(reading, record),
                record.inexact.eq(reading.error.any()),
                record.below.eq(reading.error[-1] ^ reading.negative),
                quantized.valid.eq(rounded.valid & final),
            ]

    def _tally(self, m: Module, rounded: Any, starting: Signal) -> Signal:
        """Drives the window's fields that sum up a pass. `left` follows its end by 2 cycles.

        Returns, for the pass at the lowering 0, whether that lowering has to stay.
        """
        window, reading = self.window.payload, rounded.payload
        left, sizes = no_reset("left", len(window.left) + 1), no_reset("sizes", len(window.sizes))
        negative, has_zero, beyond = map(no_reset, ("negative", "has_zero", "beyond"))
        tallies = left, sizes, negative, has_zero, beyond
        with m.If(starting):
            m.d.sync += [each.eq(0) for each in tallies]
        with m.Elif(moves(rounded)):
            m.d.sync += [
                left.eq(signed_sum(left, reading.error, reading.negative)),
                sizes.eq(sizes | reading.size),
                negative.eq(negative | reading.negative & reading.size.any()),
                has_zero.eq(has_zero | reading.zero & ~reading.missing),
                # A multiple exceeds twice the reach if it is at the first point, or past it.
                beyond.eq(beyond | reading.size[0] & ~reading.error[-1]),
            ]
        m.d.comb += [
            window.left.eq(register(m, negated_if(left, left[-1]), "left_size")),
            window.left_negative.eq(left[-1]),
            window.sizes.eq(sizes),
            window.negative.eq(negative),
        ]
        return register(m, has_zero & ~beyond & ~sizes[1:].any(), "stays_plain")
