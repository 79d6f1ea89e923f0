"""Shares a core's ports between its sketch path and its exact path."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl import streams
from meterpress.rtl.queues import Buffer, Queue
from meterpress.rtl.streams import moves

# More windows than both paths hold together, so that the queue of their turns never slows them.
_TURNS = 64
_READING, _MODE = (each.members["payload"].shape for each in (streams.READINGS, streams.MODE))
_ITEM = data.StructLayout({"word": _READING.size, "is_mode": 1, "exact": 1})


class Dispatcher(wiring.Component):
    """A window goes to the exact path if a `mode` came before it, and otherwise to the sketch path.

    The frames go out in the windows' order. It moves a reading and a byte each cycle.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        super().__init__(
            {
                "readings": In(streams.READINGS),
                "mode": In(streams.MODE),
                "frame": Out(streams.BYTES),
                "sketch_readings": Out(streams.READINGS),
                "sketch_frame": In(streams.BYTES),
                "exact_readings": Out(streams.READINGS),
                "exact_mode": Out(streams.MODE),
                "exact_frame": In(streams.BYTES),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # For each window with a frame to come, whether that frame is exact.
        m.submodules.turns = turns = Queue(1, _TURNS)
        m.submodules.items = items = Buffer(_ITEM)
        self._take(m, items.inputs, turns.inputs)
        self._hand_on(m, items.outputs)
        self._merge(m, turns.outputs)
        return m

    def _take(self, m: Module, items: Any, turns: Any) -> None:
        readings, mode = self.readings, self.mode
        slot = Signal(range(self._length))
        at_start, at_end = Signal(init=1), Signal()
        exact, any_present = Signal(), Signal()
        is_mode = mode.valid & at_start
        present = any_present | ~readings.payload.missing
        m.d.comb += [
            mode.ready.eq(items.ready & at_start),
            readings.ready.eq(items.ready & turns.ready & ~is_mode),
            items.valid.eq(is_mode | readings.valid & turns.ready),
            items.payload.word.eq(Mux(is_mode, mode.payload, readings.payload)),
            items.payload.is_mode.eq(is_mode),
            items.payload.exact.eq(exact | is_mode),
            turns.valid.eq(moves(readings) & at_end & present),
            turns.payload.eq(exact),
        ]
        with m.If(moves(mode)):
            m.d.sync += exact.eq(1)
        with m.If(moves(readings)):
            m.d.sync += [slot.eq(slot + 1), any_present.eq(present)]
            m.d.sync += [at_start.eq(at_end), at_end.eq(slot == self._length - 2)]
            with m.If(at_end):
                m.d.sync += Cat(slot, exact, any_present).eq(0)

    def _hand_on(self, m: Module, items: Any) -> None:
        item = items.payload
        for port, wanted in (
            (self.sketch_readings, ~item.exact),
            (self.exact_readings, item.exact & ~item.is_mode),
            (self.exact_mode, item.is_mode),
        ):
            m.d.comb += [port.payload.eq(item.word), port.valid.eq(items.valid & wanted)]
            with m.If(wanted):
                m.d.comb += items.ready.eq(port.ready)

    def _merge(self, m: Module, turns: Any) -> None:
        frame, sketch, exact = self.frame, self.sketch_frame, self.exact_frame
        is_exact = turns.payload
        m.d.comb += [
            frame.valid.eq(turns.valid & Mux(is_exact, exact.valid, sketch.valid)),
            frame.payload.eq(Mux(is_exact, exact.payload, sketch.payload)),
            sketch.ready.eq(frame.ready & turns.valid & ~is_exact),
            exact.ready.eq(frame.ready & turns.valid & is_exact),
            turns.ready.eq(moves(frame) & frame.payload.last),
        ]
