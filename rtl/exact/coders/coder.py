"""A range coder that multiplies while it divides."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.codec.exact.range_coder import RANGE_BITS
from meterpress.rtl.exact.arithmetic import multiply_step, named
from meterpress.rtl.exact.coders.commands import COMMANDS, FEWEST_STEPS
from meterpress.rtl.exact.ports import CODED, COUNT_BITS, Token
from meterpress.rtl.streams import Presets, no_reset, register

# The bits of the range that lie under the total's.
_UNDER_TOTAL = RANGE_BITS - COUNT_BITS


class Coder(wiring.Component):
    """Each bit of `unit = range // total` goes into both products as soon as it is found.

    A symbol takes a cycle for each bit of the unit, usually 10 or 11; one for each bit that it
    costs, but at least 3; and 3 more. A flag takes 35 cycles, a bit 2, and a byte 1. After
    `Token.END` it gives the last bytes, and starts another frame.
    """

    def __init__(self) -> None:
        super().__init__({"commands": In(COMMANDS), "coded": Out(CODED)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        preset, commands, coded = Presets(m), self.commands, self.coded
        command = commands.payload
        # The range, which is also the remainder while it is divided.
        interval = no_reset("interval", RANGE_BITS + 1)
        # Above its own bits, `low` has the `pending` ones of the next byte, and then a carry.
        low, pending = no_reset("low", RANGE_BITS + 9), no_reset("pending", 4)
        has_byte, needs_two = no_reset("has_byte"), no_reset("needs_two")
        total, below, count = operands = [
            no_reset(n, COUNT_BITS) for n in ("total", "below", "count")
        ]
        raised, narrowed = no_reset("raised", RANGE_BITS), no_reset("narrowed", RANGE_BITS)
        steps = no_reset("steps", range(RANGE_BITS))
        unit_bit, bit, adds_range = no_reset("unit_bit"), no_reset("bit"), no_reset("adds_range")
        dividing, doubling, shifting, emitting = Signal(), Signal(), Signal(), Signal()

        # The next symbol's words are fetched while the range is shifted back up.
        wanted = Signal(len(operands) + 1, init=1)
        loaded = wanted[-1]
        with m.If(~loaded & commands.valid & (command.kind == Token.SYMBOL)):
            m.d.comb += commands.ready.eq(1)
            m.d.sync += wanted.eq(wanted << 1)
            for operand, is_wanted in zip(operands, wanted, strict=False):
                with m.If(is_wanted):
                    m.d.sync += operand.eq(command.word)
        with m.If(wanted[0]):
            m.d.sync += steps.eq(command.shift + FEWEST_STEPS - 1)

        # Unless it divides, the top bit makes this negative, so that the range is only doubled.
        trial = named(m, "trial", interval[_UNDER_TOTAL:] - Cat(total, Const(0, 1), ~dividing))
        fits, kept = ~trial[-1], interval[_UNDER_TOTAL:-1]
        m.d.sync += unit_bit.eq(fits)
        m.d.sync += raised.eq(multiply_step(raised, unit_bit, below))
        m.d.sync += narrowed.eq(multiply_step(narrowed, unit_bit, count))
        grown = named(m, "grown", low + Mux(adds_range, interval[:-1], raised))
        aligned = register(m, low[: RANGE_BITS - 1] == 0, "aligned")
        with m.If(coded.ready):
            m.d.sync += coded.valid.eq(0)

        with m.FSM():
            with m.State("START"):
                preset(low)
                preset(interval, 1 << RANGE_BITS - 1)
                # The top bit of the first `low` is no part of the frame.
                m.d.sync += [pending.eq(-1), has_byte.eq(0)]
                m.next = "NEXT"
            with m.State("NEXT"):
                preset(raised)
                preset(narrowed)
                m.d.sync += [bit.eq(command.word[0]), adds_range.eq(1)]
                with m.If(has_byte):
                    m.d.comb += emitting.eq(~coded.valid)
                with m.Elif(~interval[RANGE_BITS - 1]):
                    m.d.comb += [doubling.eq(1), shifting.eq(1)]
                with m.Elif(loaded):
                    m.d.sync += dividing.eq(1)
                    m.next = "DIVIDE"
                with m.Elif(commands.valid & (command.kind == Token.BIT)):
                    m.d.comb += commands.ready.eq(1)
                    m.next = "HALVE"
                with m.Elif(commands.valid & (command.kind == Token.END)):
                    m.d.comb += commands.ready.eq(1)
                    m.next = "ENDING"
            with m.State("HALVE"):
                # Half the range, shifted back up, is the range without its low bit.
                m.d.comb += shifting.eq(1)
                m.d.sync += interval[0].eq(0)
                m.next = "NEXT"
                with m.If(bit):
                    m.next = "UPPER HALF"
            with m.State("UPPER HALF"):
                m.d.sync += low.eq(grown)
                m.next = "NEXT"
            with m.State("DIVIDE"):
                m.d.comb += doubling.eq(1)
                m.d.sync += [steps.eq(steps - 1), adds_range.eq(0)]
                with m.If(steps == 0):
                    m.d.sync += dividing.eq(0)
                    m.next = "MULTIPLY"
            with m.State("MULTIPLY"):
                m.d.sync += wanted.eq(1)
                m.next = "NARROW"
            with m.State("NARROW"):
                m.d.sync += [low.eq(grown), interval.eq(narrowed)]
                m.next = "NEXT"
            with m.State("ENDING"):
                # One byte ends the frame, unless it has only one bit to spare and that is too few.
                reaches = (grown ^ low ^ interval)[RANGE_BITS - 1]
                m.d.sync += needs_two.eq((pending == 7) & ~aligned & ~reaches)
                m.next = "FLUSH"
            with m.State("FLUSH"):
                with m.If(~has_byte):
                    m.d.comb += shifting.eq(1)
                with m.Elif(needs_two):
                    m.d.comb += emitting.eq(~coded.valid)
                    m.d.sync += needs_two.eq(coded.valid)
                with m.Else():
                    # The last byte is rounded up.
                    preset(raised, -1)
                    m.d.sync += adds_range.eq(0)
                    m.next = "ROUND"
            with m.State("ROUND"):
                m.d.sync += low.eq(grown)
                m.next = "LAST BYTE"
            with m.State("LAST BYTE"), m.If(~coded.valid):
                m.d.sync += [coded.payload.eq(Cat(low[RANGE_BITS:], 1)), coded.valid.eq(1)]
                m.next = "START"

        with m.If(doubling):
            m.d.sync += interval.eq(Cat(0, interval[:_UNDER_TOTAL], Mux(fits, trial, kept)))
        with m.If(shifting):
            m.d.sync += [low.eq(low << 1), pending.eq(pending + 1), has_byte.eq(pending == 7)]
        with m.If(emitting):
            m.d.sync += [coded.payload.eq(low[RANGE_BITS:]), coded.valid.eq(1)]
            m.d.sync += [low[RANGE_BITS:].eq(0), pending.eq(0), has_byte.eq(0)]
        preset.apply()
        return m
