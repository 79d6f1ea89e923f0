"""The range coder, with a serial divider and multiplier."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from meterpress.codec.exact.range_coder import STATE_BITS
from meterpress.rtl import streams

COUNT_BITS = 31
# A symbol is three words: the total, the counts below it, and its own.
COUNTS = stream.Signature(COUNT_BITS)


def size_bits(length: int) -> int:
    """The bits for a frame's size in bytes, however badly its readings are predicted."""
    return (7 * length + 64).bit_length()


def divide_step(m: Module, not_remainder: Signal, bit: Value, divisor: Value) -> Value:
    """The quotient's next bit. The remainder is held inverted, so that a plain adder subtracts."""
    shifted = Cat(~bit, not_remainder)
    trial = shifted + divisor
    short = trial[len(shifted)]
    m.d.sync += not_remainder.eq(Mux(short, shifted, trial))
    return ~short


def multiply_step(shifted: Value, bit: Value, factor: Value) -> Value:
    """One shift-and-add step. A multiplexer after the adder fits in the adder's own LUTs."""
    return Mux(bit, shifted + factor, shifted)


class RangeCoder(wiring.Component):
    """Takes about 120 cycles per symbol. `start` and `finish` act only while it is `idle`.

    `start` begins a frame with `first_byte`. `size` counts its bytes, which are sent only if
    `sending` is set.
    """

    def __init__(self, length: int) -> None:
        control = {"start": In(1), "first_byte": In(8), "sending": In(1), "finish": In(1)}
        status = {"idle": Out(1), "size": Out(size_bits(length))}
        super().__init__({"counts": In(COUNTS), **control, **status, "frame": Out(streams.BYTES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        preset = streams.Presets(m)
        counts, frame, rest = self.counts, self.frame, STATE_BITS - 8
        low = Signal(STATE_BITS, reset_less=True)
        interval = Signal(STATE_BITS + 1, reset_less=True)
        product = Signal(STATE_BITS + 1, reset_less=True)
        not_remainder = Signal(COUNT_BITS, reset_less=True)
        steps = Signal(6, reset_less=True)
        carry = Signal(reset_less=True)
        # A carry can still raise `held`, and turn the bytes of 0xFF after it into zeros.
        byte, held = (Signal(8, name=each, reset_less=True) for each in ("byte", "held"))
        waiting = Signal(len(self.size), reset_less=True)
        finishing = Signal(reset_less=True)
        last_bytes = Signal(2, reset_less=True)
        second = Signal(reset_less=True)

        word = streams.register(m, counts.payload, "word")
        adding, filling = Signal(), Signal()
        grown = multiply_step(Cat(filling, product), adding, interval)
        total = low + product[:STATE_BITS]
        aligned = low[:rest] == 0
        fits_one = interval[rest + 1 :].any() | aligned | (total ^ low ^ product)[rest]
        fits_none = interval[-1] & aligned & (low[rest:] == 0)
        narrow = ~interval[rest + 1 :].any() & (~interval[rest] | (interval[:rest] == 0))
        m.d.comb += frame.payload.data.eq(held + carry)

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.idle.eq(1)
                preset(not_remainder, -1)
                preset(product)
                m.d.sync += [steps.eq(len(interval) - 1), second.eq(0), finishing.eq(self.finish)]
                with m.If(self.start):
                    preset(low)
                    preset(interval, 1 << STATE_BITS)
                    preset(waiting)
                    m.d.sync += [held.eq(self.first_byte), self.size.eq(1), carry.eq(0)]
                with m.Elif(self.finish):
                    m.next = "COPY"
                with m.Elif(counts.valid):
                    m.next = "DIVIDE"
            with m.State("DIVIDE"):
                passes = divide_step(m, not_remainder, interval[-1], word)
                m.d.sync += [interval.eq(Cat(passes, interval)), steps.eq(steps - 1)]
                with m.If(steps == 0):
                    m.d.comb += counts.ready.eq(1)
                    m.d.sync += steps.eq(COUNT_BITS - 1)
                    m.next = "FETCH"
            with m.State("FETCH"):
                m.next = "MULTIPLY"
            with m.State("MULTIPLY"):
                with m.If(counts.valid):
                    m.d.comb += adding.eq(word.bit_select(steps[:5], 1))
                    m.d.sync += [product.eq(grown), steps.eq(steps - 1)]
                    m.d.comb += counts.ready.eq(steps == 0)
                    with m.If(steps == 0):
                        m.next = "APPLY"
            with m.State("COPY"):
                m.d.comb += adding.eq(1)
                m.d.sync += product.eq(grown)
                m.next = "ENDING"
            with m.State("ENDING"):
                m.d.sync += last_bytes.eq(Mux(fits_none, 0, Mux(fits_one, 1, 2)))
                preset(product)
                m.next = "UNIT"
            with m.State("UNIT"):
                # Rounding up to the last bytes' unit adds one less than it.
                m.d.comb += filling.eq(1)
                m.d.sync += [product.eq(grown), steps.eq(steps - 1)]
                with m.If(steps == Cat(Const(1, 3), last_bytes)):
                    m.next = "APPLY"
            with m.State("APPLY"):
                preset(product)
                m.d.sync += [steps.eq(COUNT_BITS - 1), second.eq(1)]
                m.next = "CHECK"
                with m.If(second):
                    m.d.sync += interval.eq(product)
                with m.Else():
                    m.d.sync += [low.eq(total), carry.eq(carry | total[-1])]
                    with m.If(~finishing):
                        m.next = "MULTIPLY"
            with m.State("CHECK"):
                m.d.sync += steps.eq(7)
                with m.If(Mux(finishing, last_bytes != 0, narrow)):
                    m.d.sync += [last_bytes.eq(last_bytes - 1), self.size.eq(self.size + 1)]
                    m.next = "SHIFT"
                with m.Elif(finishing):
                    m.d.sync += second.eq(0)
                    m.next = "SEND"
                with m.Else():
                    m.next = "IDLE"
            with m.State("SHIFT"):
                m.d.sync += Cat(low, byte).eq(Cat(0, low, byte))
                m.d.sync += [interval.eq(interval << 1), steps.eq(steps - 1)]
                with m.If(steps == 0):
                    m.next = "SORT"
            with m.State("SORT"):
                m.next = "SEND"
                with m.If(byte.all() & ~carry):
                    m.d.sync += waiting.eq(waiting + 1)
                    m.next = "CHECK"
            with m.State("SEND"):
                m.d.comb += [
                    frame.valid.eq(self.sending),
                    frame.payload.last.eq(~second & (waiting == 0)),
                ]
                with m.If(frame.ready | ~self.sending):
                    m.d.sync += [held.eq(0xFF), waiting.eq(waiting - 1)]
                    with m.If(waiting == 0):
                        m.d.sync += [held.eq(byte), carry.eq(0)]
                        preset(waiting)
                        m.next = "CHECK"
                        with m.If(~second):
                            m.next = "IDLE"
        preset.apply()
        return m
