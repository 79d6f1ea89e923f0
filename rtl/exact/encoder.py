"""A window in the normaliser's buffer to its exact or bounded frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.codec.exact import plan
from meterpress.codec.exact.range_coder import WIDTH_BITS as NUMBER_WIDTH_BITS
from meterpress.quant.history import FEATURE, MOST_COUNTED, SYMBOL_BITS
from meterpress.quant.mixture import OUTPUT
from meterpress.rtl import streams
from meterpress.rtl.exact.history import History
from meterpress.rtl.exact.mixture import Mixture
from meterpress.rtl.exact.range_coder import SIZE_BITS, RangeCoder
from meterpress.rtl.exact.worker import VALUE_BITS, Op, Source, Worker
from meterpress.rtl.store import Store

# The frame is sized in each form in turn, and then given in the smallest.
_PLAIN, _ABOVE_LEAST, _PREDICTED, _GIVING = range(4)


class ExactEncoder(wiring.Component):
    """Takes about 8,000 cycles a reading. `size` is the frame's, from before its first byte."""

    def __init__(self, length: int, store: Store) -> None:
        self._length, self._store = length, store
        super().__init__(
            {
                "window": In(streams.lent_window(length)),
                "features": Out(streams.vector(FEATURE)),
                "outputs": In(streams.vector(OUTPUT)),
                "frame": Out(streams.BYTES),
                "size": Out(SIZE_BITS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.history = history = History()
        m.submodules.mixture = mixture = Mixture()
        m.submodules.coder = coder = RangeCoder()
        connect(m, history.features, flipped(self.features))
        connect(m, flipped(self.outputs), mixture.outputs)
        connect(m, history.centres, mixture.centres)
        connect(m, coder.frame, flipped(self.frame))
        steps = _Steps(m, self.window, self._length, self._store, self.size)
        worker, offered = steps.worker, history.symbols.payload
        m.d.comb += [
            offered.symbol.eq(worker.symbol),
            offered.position.eq(steps.position[8:]),
            offered.coarseness.eq(steps.coarseness),
            offered.first.eq(steps.first),
            mixture.symbol.eq(worker.symbol),
            mixture.negative.eq(steps.negative),
            coder.counts.valid.eq(worker.counts.valid | mixture.counts.valid),
            coder.counts.payload.eq(
                Mux(mixture.counts.valid, mixture.counts.payload, worker.counts.payload)
            ),
            worker.counts.ready.eq(coder.counts.ready),
            mixture.counts.ready.eq(coder.counts.ready),
            coder.first_byte.eq(Cat(self._store.setting("tag"), ~steps.usual, 1)),
            coder.giving.eq(steps.attempt == _GIVING),
        ]
        worker.run(m)
        with m.FSM():
            steps.find_divisor()
            steps.find_widths()
            steps.put_header(coder)
            steps.put_readings(history, coder)
            steps.finish(coder)
        return m


class _Steps:
    """The states of one machine, in the order of `codec/exact/`. Each waits for the worker."""

    def __init__(self, m: Module, window: Any, length: int, store: Store, size: Signal) -> None:
        self.m, self.window, self.length, self.store, self.size = m, window, length, store, size
        self.worker = worker = Worker()

        def held(name: str, bits: int = 1) -> Signal:
            return Signal(bits, name=name, reset_less=True)

        # `reach` starts as the bound, and ends as the largest multiple of the divisor within it.
        self.divisor, self.reach = held("divisor", 32), held("reach", 31)
        self.position, self.coarseness = held("position", 16), held("coarseness", 4)
        self.plain_width, self.top = held("plain_width", 6), held("top", 6)
        self.attempt, self.best = held("attempt", 2), held("best", 2)
        self.stepping, self.negative, self.total, self.own_bound, self.first, self.was_missing = (
            map(held, ("stepping", "negative", "total", "own_bound", "first", "was_missing"))
        )
        self.reading, self.missing = window.reading.value, window.reading.missing
        self.sign = self.reading[-1]
        self.form = Mux(self.attempt == _GIVING, self.best, self.attempt)
        self.packed, self.low_bits = self.form != _PREDICTED, (self.top - SYMBOL_BITS)[:5]
        m.d.comb += worker.divisor.eq(self.divisor + Mux(self.stepping, self.reach << 1, 0))
        m.d.comb += worker.counting.eq(self.attempt < _PREDICTED)

        self.shifted = self.top != SYMBOL_BITS
        self.extras = self.own_bound | self.negative | self.total | self.shifted
        self.choice = held("choice", plan.DIVISOR_BITS)
        m.d.sync += self.choice.eq(len(plan.COMMON_DIVISORS))
        for number, common in enumerate(plan.COMMON_DIVISORS):
            with m.If(self.divisor == common):
                m.d.sync += self.choice.eq(number)
        self.usual = ~self.packed & (self.choice == 0) & ~window.gaps & ~self.extras

        # One adder makes every value for the worker, and one keeps what is left of the total.
        self._terms = [Signal(VALUE_BITS, name=each) for each in ("one", "other")]
        self._carry, self._loading = Signal(), Signal()
        with m.If(self._loading):
            m.d.sync += worker.value.eq(self._terms[0] + self._terms[1] + self._carry)
        self._change, self._subtracting, self._changing = Signal(33), Signal(), Signal()
        with m.If(self._changing):
            flips = self._subtracting.replicate(len(worker.left))
            m.d.sync += worker.left.eq(worker.left + (self._change ^ flips) + self._subtracting)

    @contextmanager
    def state(self, name: str, following: str | None = None) -> Iterator[None]:
        with self.m.State(name), self.m.If(~self.worker.busy):
            if following:
                self.m.next = following
            yield

    def load(self, one: Any, other: Any = 0, carry: Any = 0) -> None:
        terms = self._terms[0].eq(one), self._terms[1].eq(other), self._carry.eq(carry)
        self.m.d.comb += [*terms, self._loading.eq(1)]

    def each_slot(self, name: str, body: str, after: str, *, present: bool = True) -> None:
        """Enter by the state `name`; the body goes back by `name` + " next"."""
        m, slot = self.m, self.window.slot
        with self.state(name, f"{name} read"):
            m.d.sync += [slot.eq(0), self.position.eq(0), self.first.eq(1), self.was_missing.eq(0)]
        with self.state(f"{name} read", f"{name} look"):
            pass
        with self.state(f"{name} look", body), m.If(self.missing & present):
            m.next = f"{name} next"
        with self.state(f"{name} next", f"{name} read"):
            m.d.sync += [
                slot.eq(slot + 1),
                self.position.eq(self.position + (1 << 16) // self.length),
            ]
            with m.If(slot == self.length - 1):
                m.next = after

    def put(self, name: str, following: str, value: Any, bits: Any) -> None:
        with self.state(name, following):
            self.m.d.sync += self.worker.small.eq(value)
            self.worker.begin(self.m, Op.PUT, Source.SMALL, bits)

    def put_number(self, name: str, following: str, source: Source = Source.VALUE) -> None:
        m, worker = self.m, self.worker
        with self.state(name, f"{name} length"):
            worker.begin(m, Op.MEASURE, source)
        self.put(f"{name} length", f"{name} bits", worker.index, NUMBER_WIDTH_BITS)
        with self.state(f"{name} bits", following):
            worker.begin(m, Op.PUT, source, worker.small - worker.small.any())

    def quantize(self, name: str, following: str) -> None:
        with self.state(name, following):
            self.load((self.reading ^ self.sign.replicate(32))[:32], self.reach, self.sign)
            self.worker.begin(self.m, Op.DIVIDE)

    def find_divisor(self) -> None:
        m, worker, mode = self.m, self.worker, self.window.mode
        magnitude = (self.reading ^ self.sign.replicate(32))[:32]
        with self.state("idle"), m.If(self.window.valid):
            m.d.sync += [self.reach.eq(mode.max_error), self.divisor.eq(0), self.stepping.eq(0)]
            m.d.sync += [self.plain_width.eq(0), self.top.eq(SYMBOL_BITS), self.negative.eq(0)]
            m.d.sync += self.own_bound.eq(mode.max_error != self.store.setting("bound"))
            m.d.sync += [self.attempt.eq(_PLAIN), self.size.eq(-1)]
            m.next = "divisors"
        self.each_slot("divisors", "plain width", "bound")
        with self.state("plain width", "size"):
            self.load(magnitude)
            worker.begin(m, Op.MEASURE)
        with self.state("size", "euclid"):
            with m.If(worker.index > self.plain_width):
                m.d.sync += self.plain_width.eq(worker.index)
            self.load(magnitude, 0, self.sign)
            worker.begin(m, Op.DIVIDE)
        # Dividing by the first divisor, 0, leaves the whole reading.
        with self.state("euclid", "divisors next"), m.If(worker.remainder != 0):
            self.load(0, worker.divisor)
            m.d.sync += self.divisor.eq(worker.remainder)
            worker.begin(m, Op.DIVIDE)
            m.next = "euclid"
        with self.state("bound", "choose"):
            self.load(0, self.reach)
            worker.begin(m, Op.DIVIDE)
        with self.state("choose", "widths"):
            m.d.sync += self.stepping.eq(1)
            with m.If(self.divisor > Cat(1, worker.remainder[:31]) + self.reach[2:]):
                m.d.sync += self.reach.eq(self.reach - worker.remainder)
            with m.Else():
                m.d.sync += self.divisor.eq(1)

    def find_widths(self) -> None:
        m, worker = self.m, self.worker
        self.each_slot("widths", "quotient", "step")
        self.quantize("quotient", "its width")
        with self.state("its width", "widest"):
            worker.begin(m, Op.MEASURE)
        with self.state("widest", "widths next"):
            m.d.sync += self.negative.eq(self.negative | self.sign & worker.index.any())
            with m.If(worker.index > self.top):
                m.d.sync += self.top.eq(worker.index)
        with self.state("step", "coarseness"):
            self.load(0, worker.divisor)
            m.d.sync += self.total.eq(self.window.mode.exact_total & self.reach.any())
            worker.begin(m, Op.MEASURE)
        with self.state("coarseness", "start"):
            bits = worker.index + self.low_bits
            m.d.sync += self.coarseness.eq(
                Mux((bits > MOST_COUNTED) | worker.divisor[-1], MOST_COUNTED, bits)
            )

    def put_header(self, coder: RangeCoder) -> None:
        m, worker, window = self.m, self.worker, self.window
        shifted, extras, choice, usual = self.shifted, self.extras, self.choice, self.usual
        above_least, signed = self.form == _ABOVE_LEAST, window.least[-1]
        plain = Mux(signed, plan.SIGNED, plan.UNSIGNED)
        form = Mux(self.packed, Mux(above_least, plan.ABOVE_LEAST, plain), plan.PREDICTED)

        with self.state("start", "form"):
            m.d.comb += coder.start.eq(1)
            # The first byte, and the seven bits that round a count of bits up to bytes.
            m.d.sync += [worker.left.eq(0), worker.bits.eq(15)]
            with m.If(usual):
                m.next = "readings"
        self.put("form", "which form", Cat(window.gaps, form), plan.FORM_BITS + 1)
        with self.state("which form", "choice"), m.If(self.packed):
            m.next = "width"
        self.put(
            "width", "least", Mux(above_least, window.exponent, self.plain_width), plan.WIDTH_BITS
        )
        with self.state("least", "any gaps"):
            self.load(0, window.least)
            worker.begin(m, Op.PUT, index=Mux(above_least, 32, 0))
        self.put("choice", "other divisor", Cat(extras, choice), plan.DIVISOR_BITS + 1)
        with self.state("other divisor", "flags"):
            m.d.sync += self.stepping.eq(0)
            with m.If(choice == len(plan.COMMON_DIVISORS)):
                m.next = "load divisor"
        with self.state("load divisor", "divisor"):
            self.load(0, worker.divisor)
        self.put_number("divisor", "flags")
        self.put(
            "flags",
            "low bits",
            Cat(self.own_bound, shifted, self.total, self.negative),
            Mux(extras, 4, 0),
        )
        self.put("low bits", "own bound", self.low_bits, Mux(shifted, plan.WIDTH_BITS, 0))
        with self.state("own bound", "any gaps"), m.If(self.own_bound):
            self.load(0, self.reach)
            worker.begin(m, Op.DIVIDE)
            m.next = "reach"
        self.put_number("reach", "any gaps")
        with self.state("any gaps", "readings"):
            m.d.sync += self.stepping.eq(1)
            with m.If(window.gaps):
                m.next = "mask"
        self.each_slot("mask", "slot", "readings", present=False)
        with self.state("slot", "mask next"):
            m.d.sync += self.was_missing.eq(self.missing)
            m.d.sync += worker.small.eq(self.missing ^ (self.was_missing & ~self.packed))
            worker.begin(m, Op.PUT, Source.SMALL, 1)
            with m.If(~self.packed):
                worker.begin(m, Op.GAP)

    def put_readings(self, history: History, coder: RangeCoder) -> None:
        m, worker, window = self.m, self.worker, self.window
        self.each_slot("readings", "reading", "total")
        with self.state("reading", "quantize"), m.If(self.packed):
            above_least = self.form == _ABOVE_LEAST
            self.load(self.reading, Mux(above_least, ~window.least, 0), above_least)
            plain = self.plain_width + window.least[-1]
            worker.begin(m, Op.PUT, index=Mux(above_least, window.exponent, plain))
            m.next = "readings next"
        self.quantize("quantize", "remainder")
        # A reading's size exceeds that of what comes back by the remainder less the reach.
        with self.state("remainder", "sign"):
            self._change_left(worker.remainder, self.sign)
            with m.If(self.sign):
                self.load(~worker.value, 0, 1)
        with self.state("sign", "predict"):
            self._change_left(self.reach, ~self.sign)
            worker.begin(m, Op.GATHER, index=self.top + 1)
        with self.state("predict"):
            m.d.comb += history.symbols.valid.eq(1)
            with m.If(history.symbols.ready):
                m.d.sync += self.first.eq(0)
                m.next = "coding"
        with self.state("coding"), m.If(~coder.idle & coder.counts.valid):
            m.next = "coded"
        with self.state("coded"), m.If(coder.idle):
            worker.begin(m, Op.PUT)
            m.next = "readings next"

    def finish(self, coder: RangeCoder) -> None:
        m, worker = self.m, self.worker
        with self.state("total", "finish"), m.If(self.total & ~self.packed):
            m.next = "left"
        self.put_number("left", "finish", Source.LEFT)
        with self.state("finish"), m.If(coder.idle):
            m.d.comb += coder.finish.eq(1)
            m.next = "compare"
        with self.state("compare"), m.If(coder.idle):
            size = Mux(worker.counting, worker.bits[3:], coder.size)
            flat = (self.window.exponent == 0) & ~self.packed
            with m.If((size < self.size) & ~flat):
                m.d.sync += [self.size.eq(size), self.best.eq(self.form)]
            m.d.sync += self.attempt.eq(self.attempt + 1)
            m.next = "start"
            with m.If(self.attempt == _GIVING):
                m.d.comb += self.window.ready.eq(1)
                m.next = "idle"

    def _change_left(self, amount: Value, subtracting: Value) -> None:
        self.m.d.comb += [
            self._change.eq(amount),
            self._subtracting.eq(subtracting),
            self._changing.eq(1),
        ]
