"""The last pass: a window's symbols for the predictor, and its frame's tokens for the coder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.codec.exact.header import GAP_ORDER, RUN_ORDER
from meterpress.quant.exact.spec import SYMBOL_BITS
from meterpress.rtl.exact.passes import records
from meterpress.rtl.exact.passes.fields import Field, Fields
from meterpress.rtl.exact.passes.header import Header, Items, flag, number
from meterpress.rtl.exact.passes.records import BOUND_BITS, READING_BITS
from meterpress.rtl.exact.passes.replay import Replay
from meterpress.rtl.exact.passes.steps import negated_if, withdraw_when_taken
from meterpress.rtl.exact.ports import SYMBOL, TOKENS, UNKNOWN, WORDS, Token
from meterpress.rtl.streams import no_reset

# A reading's tokens: its symbol, a flag for 0, its low bits, and its move.
MOST_TOKENS = 3 + READING_BITS - SYMBOL_BITS


class Writer(wiring.Component):
    """A reading takes 3 cycles, or 8 and its low bits while it has more than a symbol to write.

    The header takes about 40, and 40 more for each of its numbers. Gaps add a pass of 2 cycles a
    slot. `symbols` has the trailer first. `bound` is the model's usual one.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        super().__init__(
            {
                "quantized": In(stream.Signature(records.QUANTIZED)),
                "choices": In(stream.Signature(records.choices(length))),
                "bound": In(BOUND_BITS),
                "symbols": Out(WORDS),
                "tokens": Out(TOKENS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.replay = replay = Replay(records.QUANTIZED, self._length)
        widest = max(records.left_bits(self._length), READING_BITS) + 1
        m.submodules.fields = fields = Fields(widest)
        connect(m, flipped(self.quantized), replay.inputs)
        connect(m, fields.tokens, flipped(self.tokens))
        window: Any = no_reset("window", self.choices.payload.shape())
        header = Header(m, window, self.bound, self.choices.ready)
        trailer, before, after = header.trailer(), header.before_runs(), header.after_runs()
        program = _Program(m, window, header, replay, fields.fields, self.symbols)
        withdraw_when_taken(m, self.symbols)

        with m.FSM():
            with m.State("TAKE"):
                m.d.comb += self.choices.ready.eq(1)
                m.d.sync += window.eq(self.choices.payload)
                with m.If(self.choices.valid):
                    m.next = "PREPARE"
            with m.State("PREPARE"), m.If(header.ready):
                m.next = "TRAILER 0"
            for at, word in enumerate(trailer):
                with program.sending(f"TRAILER {at}", word):
                    m.next = f"TRAILER {at + 1}" if at + 1 < len(trailer) else "HEADER 0"
            program.put_items("HEADER", before, then="RUNS")
            program.put_runs(self._length, then="SETTLING 0")
            program.put_items("SETTLING", after, then="READINGS")
            program.put_readings(then="END")
            with program.putting("END", Field(0, kind=Token.END)):
                m.next = "TAKE"
        return m


class _Program:
    """Adds the writer's states. Each part starts at the state of its name, and ends at `then`."""

    def __init__(
        self, m: Module, window: Any, header: Header, replay: Replay, fields: Any, symbols: Any
    ) -> None:
        self._m, self._window, self._header = m, window, header
        self._replay, self._fields, self._symbols = replay, fields, symbols

    @contextmanager
    def putting(self, state: str, field: Field, condition: Value | None = None) -> Iterator[None]:
        """A state that writes a field, if the condition holds. The block runs as it ends."""
        m, wanted = self._m, Const(1) if condition is None else condition
        with m.State(state):
            m.d.comb += [*field.given_to(self._fields), self._fields.valid.eq(wanted)]
            with m.If(self._fields.ready):
                yield

    @contextmanager
    def sending(self, state: str, word: Value) -> Iterator[None]:
        """The same for a word to the predictor."""
        m, symbols = self._m, self._symbols
        with m.State(state), m.If(~symbols.valid):
            m.d.sync += [symbols.payload.eq(word), symbols.valid.eq(1)]
            yield

    def put_items(self, name: str, items: Items, then: str) -> None:
        for at, (condition, field) in enumerate(items):
            with self.putting(f"{name} {at}", field, condition):
                self._m.next = f"{name} {at + 1}" if at + 1 < len(items) else then

    def _replaying(self, then: str, *, frees: bool) -> None:
        m, requests = self._m, self._replay.requests
        m.d.comb += [requests.valid.eq(1), requests.payload.eq(Cat(1, frees))]
        with m.If(requests.ready):
            m.next = then

    def put_runs(self, length: int, then: str) -> None:
        m, slots = self._m, self._replay.outputs
        # `run` has a run's slots less 1, but all of the first one's.
        run, in_gap = no_reset("run", range(length + 1)), no_reset("in_gap")
        missing, last = no_reset("slot_missing"), no_reset("slot_last")
        written = number(run, Mux(in_gap, GAP_ORDER, RUN_ORDER))
        with m.State("RUNS"):
            m.d.sync += [run.eq(0), in_gap.eq(0)]
            with m.If(self._window.gaps):
                self._replaying("NEXT SLOT", frees=False)
            with m.Else():
                m.next = then
        with m.State("NEXT SLOT"):
            m.d.comb += slots.ready.eq(1)
            m.d.sync += [missing.eq(slots.payload.data.missing), last.eq(slots.payload.last)]
            with m.If(slots.valid):
                m.next = "RUN"
        with self.putting("RUN", written, missing != in_gap):
            m.d.sync += [run.eq(Mux(missing == in_gap, run + 1, 0)), in_gap.eq(missing)]
            m.next = "NEXT SLOT"
            with m.If(last):
                m.next = "LAST RUN"
        with self.putting("LAST RUN", written):
            m.next = then

    def put_readings(self, then: str) -> None:
        m, window, header, readings = self._m, self._window, self._header, self._replay.outputs
        held: Any = no_reset("held", readings.payload.shape())
        reading, quotient = held.data, no_reset("quotient", signed(READING_BITS))
        symbol, nonzero = no_reset("symbol", SYMBOL), no_reset("nonzero")
        settling, moves, move = (
            no_reset("settling"),
            no_reset("moves"),
            no_reset("move", BOUND_BITS),
        )
        zero_symbol, stops = no_reset("zero_symbol"), no_reset("stops")

        def go_on() -> None:
            m.next = "FETCH"
            with m.If(held.last):
                m.next = then

        with m.State("READINGS"):
            m.d.sync += settling.eq(header.bounded & window.settles & window.left.any())
            self._replaying("FETCH", frees=True)
        with m.State("FETCH"):
            given = readings.payload.data
            m.d.comb += readings.ready.eq(1)
            m.d.sync += [
                held.eq(readings.payload),
                quotient.eq(negated_if(given.size, given.negative)),
            ]
            with m.If(readings.valid):
                m.next = "SHIFT"
        with self.putting("SHIFT", Field(0, kind=Token.SYMBOL), ~reading.missing):
            m.d.sync += [symbol.eq(quotient >> header.low), nonzero.eq(reading.size.any())]
            m.d.sync += moves.eq(reading.inexact & (reading.below == window.left_negative))
            # A move ends at 0. Only the first point can be nearer to that than the reach.
            inward = reading.negative != window.left_negative
            m.d.sync += stops.eq(
                inward & (reading.size == 1) & (window.first_point <= window.reach)
            )
            m.next = "SYMBOL"
        with self.sending("SYMBOL", Mux(reading.missing, UNKNOWN, symbol)):
            m.d.sync += zero_symbol.eq(symbol == 0)
            m.d.sync += move.eq(Mux(stops, window.first_point, window.reach))
            with m.If(~reading.missing & (header.has_low | settling)):
                m.next = "ZERO"
            with m.Else():
                go_on()
        with self.putting("ZERO", flag(nonzero), header.has_low & zero_symbol):
            m.next = "LOW BITS"
        with self.putting(
            "LOW BITS", Field(quotient[:-SYMBOL_BITS], header.low), header.has_low & nonzero
        ):
            m.next = "MOVE"
        kind = Mux(nonzero, Token.BIT, Token.FLAG)
        passed = no_reset("passed")
        with self.putting("MOVE", Field(moves, kind=kind), settling):
            with m.If(settling & moves):
                m.d.sync += Cat(window.left, passed).eq(window.left - move)
                m.next = "SETTLE"
            with m.Else():
                go_on()
        with m.State("SETTLE"):
            m.d.sync += settling.eq(~passed & window.left.any())
            go_on()
