"""The exact encoder's state machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amaranth import Cat, Module, Mux, Signal

from meterpress.codec.exact import plan
from meterpress.codec.exact.range_coder import WIDTH_BITS as NUMBER_WIDTH_BITS
from meterpress.quant.exact.history import MOST_COUNTED, SYMBOL_BITS
from meterpress.rtl.exact.history import History
from meterpress.rtl.exact.range_coder import RangeCoder, multiply_step
from meterpress.rtl.exact.worker import Op, Source, Worker
from meterpress.rtl.store import Store
from meterpress.rtl.streams import Presets, held

# The frame is sized in each form in turn, and then given in the smallest.
_PLAIN, _ABOVE_LEAST, _PREDICTED, GIVING = range(4)


class Steps:
    """The states of one machine, in the order of `codec/exact/`. Each waits for the worker."""

    def __init__(self, m: Module, window: Any, length: int, store: Store, size: Signal) -> None:
        self.m, self.window, self.length, self.store, self.size = m, window, length, store, size

        self.preset = Presets(m)
        self._states: dict[str, tuple[Signal, Signal]] = {}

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
        self.form = Mux(self.attempt == GIVING, self.best, self.attempt)
        self.packed, self.low_bits = self.form != _PREDICTED, (self.top - SYMBOL_BITS)[:5]
        operands = {"reading": self.reading, "least": window.least, "reach": self.reach}
        self.worker = worker = Worker(length, operands | {"quarter": self.reach[2:]}, self.preset)
        m.d.comb += worker.divisor.eq(multiply_step(self.divisor, self.stepping, self.reach << 1))
        m.d.comb += worker.counting.eq(self.attempt < _PREDICTED)

        self.silent = held("silent")
        self.shifted = (self.top != SYMBOL_BITS) | self.silent
        self.extras = self.own_bound | self.negative | self.total | self.shifted
        self.choice = held("choice", plan.DIVISOR_BITS)
        m.d.sync += self.choice.eq(len(plan.COMMON_DIVISORS))
        for number, common in enumerate(plan.COMMON_DIVISORS):
            with m.If(self.divisor == common):
                m.d.sync += self.choice.eq(number)
        self.usual = ~self.packed & (self.choice == 0) & ~window.gaps & ~self.extras

    @contextmanager
    def machine(self) -> Iterator[None]:
        """One flip-flop a state, which takes far less logic here than a state's number would."""
        with self.m.If(~self.worker.busy):
            yield
            self.m.d.sync += [now.eq(following) for now, following in self._states.values()]
        self.preset.apply()

    @contextmanager
    def state(self, name: str, following: str | None = None) -> Iterator[None]:
        self._targets: list[Signal] = []
        with self.m.If(self._flags(name)[0]):
            self.go(following or name)
            yield

    def go(self, name: str) -> None:
        """Overrides an earlier call in the same state."""
        self.m.d.comb += [each.eq(0) for each in self._targets]
        self._targets.append(self._flags(name)[1])
        self.m.d.comb += self._targets[-1].eq(1)

    def _flags(self, name: str) -> tuple[Signal, Signal]:
        if name not in self._states:
            word = name.replace(" ", "_")
            now = Signal(name=f"in_{word}", init=not self._states)
            self._states[name] = now, Signal(name=f"to_{word}")
        return self._states[name]

    def each_slot(self, name: str, body: str, after: str, *, present: bool = True) -> None:
        """Enter by the state `name`; the body goes back by `name` + " next"."""
        m, slot = self.m, self.window.slot
        with self.state(name, f"{name} read"):
            self.preset(self.position)
            m.d.sync += [slot.eq(0), self.first.eq(1), self.was_missing.eq(0)]
        with self.state(f"{name} read", f"{name} look"):
            pass
        with self.state(f"{name} look", body), m.If(self.missing & present):
            self.go(f"{name} next")
        with self.state(f"{name} next", f"{name} read"):
            m.d.sync += [
                slot.eq(slot + 1),
                self.position.eq(self.position + (1 << 16) // self.length),
            ]
            with m.If(slot == self.length - 1):
                self.go(after)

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
        with self.state(name, f"{name} divide"):
            self.worker.load(self.m, "reading", minus=self.sign)
        with self.state(f"{name} divide", following):
            self.worker.add(self.m, "reach")
            self.worker.begin(self.m, Op.DIVIDE)

    def find_divisor(self) -> None:
        m, worker, mode = self.m, self.worker, self.window.mode
        with m.If(self.window.mode_valid):
            m.d.sync += [self.reach.eq(mode.max_error), self.total.eq(mode.exact_total)]
        with self.state("idle"), m.If(self.window.valid):
            self.preset(self.divisor)
            self.preset(self.size, -1)
            m.d.sync += [self.plain_width.eq(0), self.top.eq(SYMBOL_BITS), self.negative.eq(0)]
            m.d.sync += self.own_bound.eq(self.reach != self.store.setting("bound"))
            m.d.sync += [self.attempt.eq(_PLAIN), self.stepping.eq(0)]
            self.go("divisors")
        self.each_slot("divisors", "plain width", "bound")
        with self.state("plain width", "size"):
            worker.load(m, "reading")
            worker.begin(m, Op.MEASURE, inverted=self.sign)
        with self.state("size", "euclid"):
            with m.If(worker.index > self.plain_width):
                m.d.sync += self.plain_width.eq(worker.index)
            worker.load(m, "reading", minus=self.sign)
            worker.begin(m, Op.DIVIDE)
        # Dividing by the first divisor, 0, leaves the whole reading.
        with self.state("euclid", "divisors next"), m.If(worker.remainder.any()):
            worker.load(m, "divisor")
            self.go("swap")
        with self.state("swap", "euclid"):
            m.d.sync += self.divisor.eq(worker.remainder)
            worker.begin(m, Op.DIVIDE)

    def find_step(self) -> None:
        """The divisor pays if it is above 2 * (bound % divisor) + 1 + bound // 4."""
        m, worker = self.m, self.worker
        with self.state("bound", "gain"):
            worker.load(m, "reach")
            worker.begin(m, Op.DIVIDE)
        with self.state("gain", "less once"):
            m.d.sync += self.silent.eq(self.own_bound)
            worker.load(m, "divisor")
        for name, following in (("less once", "less twice"), ("less twice", "less a quarter")):
            with self.state(name, following):
                worker.add(m, "remainder", minus=1, borrow=1)
        with self.state("less a quarter", "choose"):
            worker.add(m, "quarter", minus=1)
        with self.state("choose", "multiple"):
            worker.load(m, "reach")
            m.d.sync += self.stepping.eq(1)
            with m.If(worker.value[-1]):
                self.preset(self.divisor, 1)
                self.go("widths")
        with self.state("multiple", "keep reach"):
            worker.add(m, "remainder", minus=1)
        with self.state("keep reach", "widths"):
            m.d.sync += self.reach.eq(worker.value)

    def find_widths(self) -> None:
        m, worker = self.m, self.worker
        self.each_slot("widths", "quotient", "step")
        self.quantize("quotient", "its width")
        with self.state("its width", "widest"):
            worker.begin(m, Op.MEASURE)
        with self.state("widest", "widths next"):
            m.d.sync += self.negative.eq(self.negative | self.sign & worker.index.any())
            m.d.sync += self.silent.eq(self.silent & ~worker.index.any())
            with m.If(worker.index > self.top):
                m.d.sync += self.top.eq(worker.index)
        with self.state("step", "coarseness"):
            worker.load(m, "divisor")
            m.d.sync += self.total.eq(self.total & self.reach.any())
            worker.begin(m, Op.MEASURE)
        with self.state("coarseness", "start"):
            bits = worker.index + self.low_bits
            m.d.sync += self.coarseness.eq(Mux(bits > MOST_COUNTED, MOST_COUNTED, bits))

    def put_header(self, coder: RangeCoder) -> None:
        m, worker, window = self.m, self.worker, self.window
        shifted, extras, choice, usual = self.shifted, self.extras, self.choice, self.usual
        above_least, signed = self.form == _ABOVE_LEAST, window.least[-1]
        plain = Mux(signed, plan.SIGNED, plan.UNSIGNED)
        form = Mux(self.packed, Mux(above_least, plan.ABOVE_LEAST, plain), plan.PREDICTED)

        with self.state("start", "form"):
            m.d.comb += coder.start.eq(1)
            # The first byte, and the seven bits that round a count of bits up to bytes.
            self.preset(worker.left)
            self.preset(worker.bits, 15)
            with m.If(usual):
                self.go("readings")
        self.put("form", "which form", Cat(window.gaps, form), plan.FORM_BITS + 1)
        with self.state("which form", "choice"), m.If(self.packed):
            self.go("width")
        self.put(
            "width", "least", Mux(above_least, window.exponent, self.plain_width), plan.WIDTH_BITS
        )
        with self.state("least", "any gaps"):
            worker.load(m, "least")
            worker.begin(m, Op.PUT, index=Mux(above_least, 32, 0))
        self.put("choice", "other divisor", Cat(extras, choice), plan.DIVISOR_BITS + 1)
        with self.state("other divisor", "flags"):
            m.d.sync += self.stepping.eq(0)
            with m.If(choice == len(plan.COMMON_DIVISORS)):
                self.go("load divisor")
        with self.state("load divisor", "divisor"):
            worker.load(m, "divisor")
        self.put_number("divisor", "flags")
        self.put(
            "flags",
            "low bits",
            Cat(self.own_bound, shifted, self.total, self.negative),
            Mux(extras, 4, 0),
        )
        self.put("low bits", "own bound", self.low_bits, Mux(shifted, plan.WIDTH_BITS, 0))
        with self.state("own bound", "any gaps"), m.If(self.own_bound):
            worker.load(m, "reach")
            worker.begin(m, Op.DIVIDE)
            self.go("reach")
        self.put_number("reach", "any gaps")
        with self.state("any gaps", "readings"):
            m.d.sync += self.stepping.eq(1)
            with m.If(window.gaps):
                self.go("mask")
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
            worker.load(m, "reading")
            self.go("pack")
        with self.state("pack", "readings next"):
            worker.begin(m, Op.PUT, index=self.plain_width + window.least[-1])
            with m.If(self.form == _ABOVE_LEAST):
                worker.add(m, "least", minus=1)
                m.d.sync += worker.index.eq(window.exponent)
        self.quantize("quantize", "remainder")
        # A reading's size exceeds that of what comes back by the remainder less the reach.
        with self.state("remainder", "less reach"):
            worker.add(m, "remainder", minus=self.sign, left=True)
        with self.state("less reach", "sign"):
            worker.add(m, "reach", minus=~self.sign, left=True)
            with m.If(self.silent):
                self.go("readings next")
        # A negative quotient is its size less one, inverted.
        with self.state("sign", "predict"):
            worker.add(m, None, minus=self.sign, borrow=1)
            worker.begin(m, Op.GATHER, index=self.top + 1, inverted=self.sign)
        with self.state("predict"):
            m.d.comb += history.symbols.valid.eq(1)
            with m.If(history.symbols.ready):
                m.d.sync += self.first.eq(0)
                self.go("coding")
        with self.state("coding"), m.If(~coder.idle & coder.counts.valid):
            self.go("coded")
        with self.state("coded"), m.If(coder.idle):
            worker.begin(m, Op.PUT, inverted=self.sign)
            self.go("readings next")

    def finish(self, coder: RangeCoder) -> None:
        m, worker = self.m, self.worker
        with self.state("total", "finish"), m.If(self.total & ~self.packed):
            self.go("left")
        self.put_number("left", "finish", Source.LEFT)
        with self.state("finish"), m.If(coder.idle):
            m.d.comb += coder.finish.eq(1)
            self.go("compare")
        with self.state("compare"), m.If(coder.idle):
            size = Mux(worker.counting, worker.bits[3:], coder.size)
            flat = (self.window.exponent == 0) & ~self.packed
            with m.If((size < self.size) & ~flat):
                m.d.sync += [self.size.eq(size), self.best.eq(self.form)]
            m.d.sync += self.attempt.eq(self.attempt + 1)
            self.go("start")
            with m.If(self.attempt == GIVING):
                m.d.comb += self.window.ready.eq(1)
                self.go("idle")
