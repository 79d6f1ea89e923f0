"""The exact encoder's state machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amaranth import Cat, Module, Mux, Signal

from meterpress.codec.exact import plan
from meterpress.codec.exact.range_coder import WIDTH_BITS as NUMBER_WIDTH_BITS
from meterpress.quant.exact.history import MOST_COUNTED, SYMBOL_BITS
from meterpress.rtl.exact.datapath import Datapath, Op, Source
from meterpress.rtl.exact.history import History
from meterpress.rtl.exact.range_coder import RangeCoder, multiply_step
from meterpress.rtl.store import Store
from meterpress.rtl.streams import Presets, no_reset

# Three passes measure the frame in each of its forms, and a fourth sends the smallest.
_PLAIN, _ABOVE_LEAST, _PREDICTED, SENDING = range(4)


class Sequencer:
    """The encoder's states, in the order of `codec/exact/`. Each waits for the datapath."""

    def __init__(self, m: Module, window: Any, length: int, store: Store, size: Signal) -> None:
        self.m, self.window, self.length, self.store, self.size = m, window, length, store, size

        self.preset = Presets(m)
        self._states: dict[str, tuple[Signal, Signal]] = {}

        # `reach` starts as the bound, and ends as the largest multiple of the divisor within it.
        self.divisor, self.reach = no_reset("divisor", 32), no_reset("reach", 31)
        self.position, self.coarseness = no_reset("position", 16), no_reset("coarseness", 4)
        self.plain_width, self.top = no_reset("plain_width", 6), no_reset("top", 6)
        self.attempt, self.best = no_reset("attempt", 2), no_reset("best", 2)
        # `stepping` makes the datapath divide by the quantization step, not by the divisor.
        self.stepping, self.negative = no_reset("stepping"), no_reset("negative")
        self.total, self.own_bound = no_reset("total"), no_reset("own_bound")
        self.first, self.was_missing = no_reset("first"), no_reset("was_missing")
        self.reading, self.missing = window.reading.value, window.reading.missing
        self.sign = self.reading[-1]
        self.form = Mux(self.attempt == SENDING, self.best, self.attempt)
        self.packed, self.low_bits = self.form != _PREDICTED, (self.top - SYMBOL_BITS)[:5]
        operands = {"reading": self.reading, "least": window.least, "reach": self.reach}
        self.datapath = datapath = Datapath(
            length, operands | {"quarter": self.reach[2:]}, self.preset
        )
        m.d.comb += datapath.divisor.eq(multiply_step(self.divisor, self.stepping, self.reach << 1))
        m.d.comb += datapath.counting.eq(self.attempt < _PREDICTED)

        self.silent = no_reset("silent")
        self.shifted = (self.top != SYMBOL_BITS) | self.silent
        self.extras = self.own_bound | self.negative | self.total | self.shifted
        self.choice = no_reset("choice", plan.DIVISOR_BITS)
        m.d.sync += self.choice.eq(len(plan.COMMON_DIVISORS))
        for number, common in enumerate(plan.COMMON_DIVISORS):
            with m.If(self.divisor == common):
                m.d.sync += self.choice.eq(number)
        self.usual = ~self.packed & (self.choice == 0) & ~window.gaps & ~self.extras

    @contextmanager
    def machine(self) -> Iterator[None]:
        """The states are one-hot, which takes far less logic here than binary encoding."""
        with self.m.If(~self.datapath.busy):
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
        """Sets the next state. It overrides an earlier call in the same state."""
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
        """A loop over the window. It starts at `name`, and `body` returns to "`name` next"."""
        m, slot = self.m, self.window.slot
        with self.state(name, f"{name} read"):
            self.preset(self.position)
            m.d.sync += [slot.eq(0), self.first.eq(1), self.was_missing.eq(0)]
        with self.state(f"{name} read", f"{name} look"):
            pass
        with self.state(f"{name} look", body), m.If(self.missing & present):
            self.go(f"{name} next")
        with self.state(f"{name} next", f"{name} read"):
            m.d.sync += slot.eq(slot + 1)
            m.d.sync += self.position.eq(self.position + (1 << 16) // self.length)
            with m.If(slot == self.length - 1):
                self.go(after)

    def put(self, name: str, following: str, value: Any, bits: Any) -> None:
        with self.state(name, following):
            self.m.d.sync += self.datapath.small.eq(value)
            self.datapath.begin(self.m, Op.PUT, Source.SMALL, bits)

    def put_number(self, name: str, following: str, source: Source = Source.VALUE) -> None:
        m, datapath = self.m, self.datapath
        with self.state(name, f"{name} length"):
            datapath.begin(m, Op.MEASURE, source)
        self.put(f"{name} length", f"{name} bits", datapath.index, NUMBER_WIDTH_BITS)
        with self.state(f"{name} bits", following):
            datapath.begin(m, Op.PUT, source, datapath.small - datapath.small.any())

    def quantize(self, name: str, following: str) -> None:
        with self.state(name, f"{name} divide"):
            self.datapath.load(self.m, "reading", minus=self.sign)
        with self.state(f"{name} divide", following):
            self.datapath.add(self.m, "reach")
            self.datapath.begin(self.m, Op.DIVIDE)

    def find_divisor(self) -> None:
        """The readings' greatest common divisor, by Euclid's algorithm, and their bit width."""
        m, datapath, mode = self.m, self.datapath, self.window.mode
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
            datapath.load(m, "reading")
            datapath.begin(m, Op.MEASURE, inverted=self.sign)
        with self.state("size", "euclid"):
            with m.If(datapath.index > self.plain_width):
                m.d.sync += self.plain_width.eq(datapath.index)
            datapath.load(m, "reading", minus=self.sign)
            datapath.begin(m, Op.DIVIDE)
        # Dividing by the first divisor, 0, leaves the whole reading.
        with self.state("euclid", "divisors next"), m.If(datapath.remainder.any()):
            datapath.load(m, "divisor")
            self.go("swap")
        with self.state("swap", "euclid"):
            m.d.sync += self.divisor.eq(datapath.remainder)
            datapath.begin(m, Op.DIVIDE)

    def find_step(self) -> None:
        """Keeps the common divisor only if it exceeds 2 * (bound % divisor) + 1 + bound // 4."""
        m, datapath = self.m, self.datapath
        with self.state("bound", "gain"):
            datapath.load(m, "reach")
            datapath.begin(m, Op.DIVIDE)
        with self.state("gain", "less once"):
            m.d.sync += self.silent.eq(self.own_bound)
            datapath.load(m, "divisor")
        for name, following in (("less once", "less twice"), ("less twice", "less a quarter")):
            with self.state(name, following):
                datapath.add(m, "remainder", minus=1, borrow=1)
        with self.state("less a quarter", "choose"):
            datapath.add(m, "quarter", minus=1)
        with self.state("choose", "multiple"):
            datapath.load(m, "reach")
            m.d.sync += self.stepping.eq(1)
            with m.If(datapath.value[-1]):
                self.preset(self.divisor, 1)
                self.go("widths")
        with self.state("multiple", "keep reach"):
            datapath.add(m, "remainder", minus=1)
        with self.state("keep reach", "widths"):
            m.d.sync += self.reach.eq(datapath.value)

    def find_widths(self) -> None:
        m, datapath = self.m, self.datapath
        self.each_slot("widths", "quotient", "step")
        self.quantize("quotient", "its width")
        with self.state("its width", "widest"):
            datapath.begin(m, Op.MEASURE)
        with self.state("widest", "widths next"):
            m.d.sync += self.negative.eq(self.negative | self.sign & datapath.index.any())
            m.d.sync += self.silent.eq(self.silent & ~datapath.index.any())
            with m.If(datapath.index > self.top):
                m.d.sync += self.top.eq(datapath.index)
        with self.state("step", "coarseness"):
            datapath.load(m, "divisor")
            m.d.sync += self.total.eq(self.total & self.reach.any())
            datapath.begin(m, Op.MEASURE)
        with self.state("coarseness", "start"):
            bits = datapath.index + self.low_bits
            m.d.sync += self.coarseness.eq(Mux(bits > MOST_COUNTED, MOST_COUNTED, bits))

    def put_header(self, coder: RangeCoder) -> None:
        m, datapath, window = self.m, self.datapath, self.window
        shifted, extras, choice, usual = self.shifted, self.extras, self.choice, self.usual
        above_least, signed = self.form == _ABOVE_LEAST, window.least[-1]
        plain = Mux(signed, plan.SIGNED, plan.UNSIGNED)
        form = Mux(self.packed, Mux(above_least, plan.ABOVE_LEAST, plain), plan.PREDICTED)

        with self.state("start", "form"):
            m.d.comb += coder.start.eq(1)
            # The first byte, and the seven bits that round a count of bits up to bytes.
            self.preset(datapath.left)
            self.preset(datapath.bits, 15)
            with m.If(usual):
                self.go("readings")
        self.put("form", "which form", Cat(window.gaps, form), plan.FORM_BITS + 1)
        with self.state("which form", "choice"), m.If(self.packed):
            self.go("width")
        width = Mux(above_least, window.exponent, self.plain_width)
        self.put("width", "least", width, plan.WIDTH_BITS)
        with self.state("least", "any gaps"):
            datapath.load(m, "least")
            datapath.begin(m, Op.PUT, index=Mux(above_least, 32, 0))
        self.put("choice", "other divisor", Cat(extras, choice), plan.DIVISOR_BITS + 1)
        with self.state("other divisor", "flags"):
            m.d.sync += self.stepping.eq(0)
            with m.If(choice == len(plan.COMMON_DIVISORS)):
                self.go("load divisor")
        with self.state("load divisor", "divisor"):
            datapath.load(m, "divisor")
        self.put_number("divisor", "flags")
        flags = Cat(self.own_bound, shifted, self.total, self.negative)
        self.put("flags", "low bits", flags, Mux(extras, 4, 0))
        self.put("low bits", "own bound", self.low_bits, Mux(shifted, plan.WIDTH_BITS, 0))
        with self.state("own bound", "any gaps"), m.If(self.own_bound):
            datapath.load(m, "reach")
            datapath.begin(m, Op.DIVIDE)
            self.go("reach")
        self.put_number("reach", "any gaps")
        with self.state("any gaps", "readings"):
            m.d.sync += self.stepping.eq(1)
            with m.If(window.gaps):
                self.go("mask")
        self.each_slot("mask", "slot", "readings", present=False)
        with self.state("slot", "mask next"):
            m.d.sync += self.was_missing.eq(self.missing)
            m.d.sync += datapath.small.eq(self.missing ^ (self.was_missing & ~self.packed))
            datapath.begin(m, Op.PUT, Source.SMALL, 1)
            with m.If(~self.packed):
                datapath.begin(m, Op.GAP)

    def put_readings(self, history: History, coder: RangeCoder) -> None:
        m, datapath, window = self.m, self.datapath, self.window
        self.each_slot("readings", "reading", "total")
        with self.state("reading", "quantize"), m.If(self.packed):
            datapath.load(m, "reading")
            self.go("pack")
        with self.state("pack", "readings next"):
            datapath.begin(m, Op.PUT, index=self.plain_width + window.least[-1])
            with m.If(self.form == _ABOVE_LEAST):
                datapath.add(m, "least", minus=1)
                m.d.sync += datapath.index.eq(window.exponent)
        self.quantize("quantize", "remainder")
        # Sum the quantization errors: each one's magnitude is the remainder minus the reach.
        with self.state("remainder", "less reach"):
            datapath.add(m, "remainder", minus=self.sign, left=True)
        with self.state("less reach", "sign"):
            datapath.add(m, "reach", minus=~self.sign, left=True)
            with m.If(self.silent):
                self.go("readings next")
        # Two's complement: a negative quotient is its magnitude minus one, inverted.
        with self.state("sign", "predict"):
            datapath.add(m, None, minus=self.sign, borrow=1)
            datapath.begin(m, Op.GATHER, index=self.top + 1, inverted=self.sign)
        with self.state("predict"):
            m.d.comb += history.symbols.valid.eq(1)
            with m.If(history.symbols.ready):
                m.d.sync += self.first.eq(0)
                self.go("coding")
        with self.state("coding"), m.If(~coder.idle & coder.counts.valid):
            self.go("coded")
        with self.state("coded"), m.If(coder.idle):
            datapath.begin(m, Op.PUT, inverted=self.sign)
            self.go("readings next")

    def finish(self, coder: RangeCoder) -> None:
        m, datapath = self.m, self.datapath
        with self.state("total", "finish"), m.If(self.total & ~self.packed):
            self.go("left")
        self.put_number("left", "finish", Source.LEFT)
        with self.state("finish"), m.If(coder.idle):
            m.d.comb += coder.finish.eq(1)
            self.go("compare")
        with self.state("compare"), m.If(coder.idle):
            size = Mux(datapath.counting, datapath.bits[3:], coder.size)
            flat = (self.window.exponent == 0) & ~self.packed
            with m.If((size < self.size) & ~flat):
                m.d.sync += [self.size.eq(size), self.best.eq(self.form)]
            m.d.sync += self.attempt.eq(self.attempt + 1)
            self.go("start")
            with m.If(self.attempt == SENDING):
                m.d.comb += self.window.ready.eq(1)
                self.go("idle")
