"""Raw readings to the encoder's inputs and the frame's header."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.sketch.normaliser import SHAPE, TOP_BITS
from meterpress.rtl import streams
from meterpress.rtl.exact.window import WindowMemory, lent_window
from meterpress.rtl.sketch.arithmetic import amplified, pick_gain
from meterpress.rtl.sketch.gate import Gate
from meterpress.rtl.store import Store
from meterpress.rtl.streams import moves


class Normaliser(wiring.Component):
    """Takes `length` readings, then gives their shape, their header and, with gaps, their mask.

    It scans its buffer once for the largest reading, once for the least and once for the shape, so
    that one subtractor serves all three: the shape starts at most 2 * `length` + 45 cycles after
    the last reading. With several sections, one more scan feeds the gate. A window with no readings
    gives nothing.

    A `mode`, taken before a window's first reading, lends that window to the exact encoder instead,
    if the core has one and the normaliser `lends`.
    """

    def __init__(self, length: int, store: Store, *, lends: bool = True) -> None:
        self._length, self._store = length, store
        self._lends = lends and store.contents.exact
        super().__init__(
            {
                "readings": In(streams.READINGS),
                "shape": Out(streams.vector(SHAPE)),
                "header": Out(streams.header(length, (store.contents.banks - 1).bit_length())),
                "mask": Out(streams.MASK),
                "mode": In(streams.MODE),
                "window": Out(lent_window(length)),
            }
        )

    @staticmethod
    def cycles(length: int, sections: int) -> int:
        """The most that a window takes: a cycle a slot to load and for each scan, two to mask."""
        return 6 * length + 50 + (length + 10 if sections > 1 else 0)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        readings, shape, mask = self.readings, self.shape, self.mask
        total = Signal.like(self.header.payload.total, reset_less=True, name="total")
        exponent = Signal.like(self.header.payload.exponent, reset_less=True, name="exponent")
        gain = Signal(2, reset_less=True)
        section = Signal.like(self.header.payload.section, name="section")
        gaps = Signal()
        any_present = Signal()
        slot = Signal(range(self._length))
        at_end = slot == self._length - 1
        step = slot.eq(Mux(at_end, 0, slot + 1))

        m.submodules.memory = memory = WindowMemory(self._length, self._lends)
        wiring.connect(m, memory.window, wiring.flipped(self.window))
        m.d.comb += [
            memory.slot.eq(slot),
            memory.fetched.eq(slot),
            memory.reading.eq(readings.payload),
            memory.store_reading.eq(moves(readings)),
            memory.mode.eq(self.mode.payload),
            memory.store_mode.eq(moves(self.mode)),
        ]
        value, absent = memory.stored.value, memory.stored.missing

        # The pipeline: read, subtract, shift, multiply, look up. It stalls when `shape` does.
        walk = Signal()
        flowing = ~shape.valid | shape.ready
        live = Signal(4)
        ends = Signal(4, reset_less=True)
        present = Signal(2, reset_less=True)
        read_slot = Signal.like(slot, reset_less=True)
        # Held inverted, so that the subtractor is a plain adder.
        not_extreme = Signal(signed(32), reset_less=True)
        difference = Signal(signed(33))
        above = Signal(32, reset_less=True)
        top = Signal(TOP_BITS, reset_less=True)
        scaled = Signal(SHAPE.bits, reset_less=True)
        m.d.comb += [
            memory.fetch.eq(flowing),
            difference.eq((Cat(1, value).as_signed() + Cat(1, not_extreme).as_signed())[1:]),
        ]
        shifted = (Cat(Const(0, TOP_BITS), above) >> exponent)[:TOP_BITS]
        with m.If(flowing):
            m.d.sync += [
                live.eq(Cat(walk, live)),
                ends.eq(Cat(at_end, ends)),
                present.eq(Cat(~absent, present)),
                read_slot.eq(slot),
                above.eq(difference),
                top.eq(shifted),
            ]
            with m.If(walk):
                m.d.sync += step
            with m.If(live[2] & present[1]):
                m.d.sync += scaled.eq(amplified(top, gain))
        curved = self._store.in_bank(section).read(m, "curve", scaled, flowing)
        m.d.comb += [
            shape.payload.data.eq(curved.value),
            self.header.payload.total.eq(total),
            self.header.payload.exponent.eq(exponent),
            self.header.payload.gain.eq(gain),
            self.header.payload.negative.eq(~not_extreme[-1]),
            self.header.payload.gaps.eq(gaps),
            self.header.payload.section.eq(section),
            mask.payload.missing.eq(absent),
            mask.payload.last.eq(at_end),
        ]
        peak = Signal.like(slot, reset_less=True)
        walked = Signal()
        with m.If(walk & flowing & at_end):
            m.d.sync += walked.eq(1)

        exact = Signal()
        sections = self._store.contents.banks
        with m.FSM():
            with m.State("CLEAR"):
                m.d.sync += [total.eq(0), gaps.eq(0), any_present.eq(0), slot.eq(0), exact.eq(0)]
                m.d.sync += not_extreme.eq(~Const(-(1 << 31), signed(32)))
                m.next = "LOAD"
            with m.State("LOAD"):
                m.d.comb += [self.mode.ready.eq(slot == 0), readings.ready.eq(~moves(self.mode))]
                with m.If(moves(self.mode)):
                    m.d.sync += exact.eq(1)
                with m.If(moves(readings)):
                    m.d.sync += step
                    with m.If(readings.payload.missing):
                        m.d.sync += gaps.eq(1)
                    with m.Else():
                        m.d.sync += [total.eq(total + readings.payload.value), any_present.eq(1)]
                    with m.If(at_end):
                        m.d.sync += walked.eq(0)
                        m.next = "LARGEST"
                        with m.If(exact):
                            m.next = "LEND"
            with m.State("LARGEST"):
                m.d.comb += walk.eq(~walked)
                with m.If(live[0] & ~absent & ~difference[-1]):
                    m.d.sync += [not_extreme.eq(~value), peak.eq(read_slot)]
                with m.If(walked):
                    m.d.sync += walked.eq(0)
                    m.next = "LEAST"
            with m.State("LEAST"):
                m.d.comb += walk.eq(~walked)
                with m.If(live[0] & ~absent & difference[-1]):
                    m.d.sync += not_extreme.eq(~value)
                with m.If(walked):
                    m.d.sync += [walked.eq(0), exponent.eq(32)]
                    m.next = "SETTLE"
            with m.State("SETTLE"):
                m.d.comb += memory.fetched.eq(peak)
                with m.If(live == 0):
                    m.next = "EXPONENT"
                with m.If(~any_present):
                    m.next = "CLEAR"
            with m.State("EXPONENT"):
                m.d.comb += memory.fetched.eq(peak)
                with m.If(shifted[-1] | (exponent == 0)):
                    m.next = "GAIN"
                with m.Else():
                    m.d.sync += exponent.eq(exponent - 1)
            with m.State("GAIN"):
                pick_gain(m, gain, top)
                m.d.sync += scaled.eq(0)
                m.next = "GATE" if sections > 1 else "SHAPE"
            with m.State("LEND"):
                m.d.comb += memory.lent.eq(1)
                with m.If(self.window.ready):
                    m.next = "CLEAR"
            if sections > 1:
                m.submodules.gate = gate = Gate(self._length, self._store)
                with m.State("GATE"):
                    m.d.comb += [walk.eq(~walked), gate.valid.eq(live[3])]
                    with m.If(gate.done):
                        m.d.sync += [section.eq(gate.section), walked.eq(0), scaled.eq(0)]
                        m.next = "SHAPE"
            with m.State("SHAPE"):
                m.d.comb += walk.eq(~walked)
                with m.If(flowing):
                    m.d.sync += [shape.valid.eq(live[3]), shape.payload.last.eq(ends[3])]
                with m.If(moves(shape) & shape.payload.last):
                    m.next = "HEADER"
            with m.State("HEADER"):
                m.d.comb += self.header.valid.eq(1)
                with m.If(self.header.ready & gaps):
                    m.next = "MASK"
                with m.Elif(self.header.ready):
                    m.next = "CLEAR"
            with m.State("FETCH"):
                m.next = "MASK"
            with m.State("MASK"):
                m.d.comb += mask.valid.eq(1)
                with m.If(mask.ready):
                    m.d.sync += step
                    m.next = "FETCH"
                    with m.If(at_end):
                        m.next = "CLEAR"
        if sections > 1:
            m.d.comb += [gate.shape.eq(scaled), gate.last.eq(ends[3])]
        return m
