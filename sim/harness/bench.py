"""The test bench that every simulator runs: steps in, events out, with seeded stalls between."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from meterpress.rtl.ports import PROBE_BITS, Ports
from meterpress.rtl.streams import moves

NAME = "bench"
KIND_SHIFT = 33
Steps = NDArray[np.uint64]


class Step(IntEnum):
    READING = 0
    IMAGE = 1
    WAIT = 2
    RESET = 3
    STALL = 4
    MODE = 5
    IDENTIFY = 6


class Channel(IntEnum):
    INPUT = 0
    SUM = 1
    OUTPUT = 2
    FRAME = 3
    RESULT = 4
    RESET = 5
    SIZE = 6
    IDENTITY = 7


# Each of the probe's lanes after the first adds a word for these, after the other channels' words.
_IN_LANES = (Channel.SUM, Channel.OUTPUT)


def word_count(ports: Ports) -> int:
    """How many words of values the bench has."""
    return len(Channel) + len(_IN_LANES) * (ports.probes - 1)


def step(kind: Step, payload: Any = 0) -> Steps:
    return np.atleast_1d(payload).astype(np.uint64) | np.uint64(kind << KIND_SHIFT)


def reading_steps(counts: NDArray[np.integer], missing: NDArray[np.bool_]) -> Steps:
    return step(Step.READING, (counts.astype(np.int64) & 0xFFFFFFFF | missing * (1 << 32)).ravel())


def exact_steps(
    counts: NDArray[np.integer], missing: NDArray[np.bool_], modes: NDArray[np.integer]
) -> Steps:
    """Each window after its mode."""
    readings = reading_steps(counts, missing).reshape(counts.shape)
    return np.column_stack([step(Step.MODE, modes), readings]).ravel()


def image_steps(image: bytes) -> Steps:
    return step(Step.IMAGE, np.frombuffer(image, np.uint8) | (np.arange(len(image)) == 0) << 8)


@dataclass(frozen=True)
class Run:
    """Each channel's values since the last reset, and the cycle of the last event."""

    events: dict[Channel, NDArray[np.int32]]
    cycles: int
    lanes: dict[Channel, NDArray[np.int32]]
    """For each sum and output, the probe's lane that showed it."""

    @classmethod
    def read(cls, words: NDArray[np.int32]) -> Run:
        """A simulator writes (word, value) pairs, and ends with (0, cycles)."""
        pairs = words.reshape(-1, 2)
        cycles, pairs = int(pairs[-1, 1]), pairs[:-1]
        resets = np.flatnonzero(pairs[:, 0] == Channel.RESET)
        channels, values = pairs[resets[-1] if len(resets) else 0 :].T.copy()
        lanes, further = np.zeros_like(channels), channels >= len(Channel)
        lane, kind = np.divmod(channels[further] - len(Channel), len(_IN_LANES))
        lanes[further], channels[further] = lane + 1, np.take(_IN_LANES, kind)
        events = {each: values[channels == each] for each in Channel}
        return cls(events, cycles, {each: lanes[channels == each] for each in _IN_LANES})


class Bench(wiring.Component):
    """`step` is held until `taken`. Bit n of `events` says that word n of `values` is valid.

    A STALL step with a payload other than 0 seeds random stalls on every port of the core. An
    IDENTIFY step reads `model_id`, or with a payload of 1, `build_id`.
    """

    def __init__(self, ports: Ports) -> None:
        self._ports, self._exact = ports, ports.exact
        super().__init__(
            {
                "step": In(KIND_SHIFT + 3),
                "taken": Out(1),
                "events": Out(word_count(ports)),
                "values": Out(32 * word_count(ports)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        payload, kind = self.step[:KIND_SHIFT], self.step[KIND_SHIFT:]
        resetting = kind == Step.RESET
        m.submodules.dut = dut = self._ports.instance(resetting)

        noise = Signal(32)
        m.d.sync += noise.eq(Cat(noise[31] ^ noise[21] ^ noise[1] ^ noise[0], noise))
        offered = Signal()
        waited = Signal(32)
        offer = offered | ~noise[3]
        m.d.sync += [offered.eq(offer & ~self.taken), waited.eq(waited + 1)]
        with m.If(self.taken):
            m.d.sync += waited.eq(0)
        # The outputs also stop for dozens of cycles at a time, which backs the whole core up.
        asleep = Signal(2)
        with m.If(noise[20:26].all()):
            m.d.sync += asleep.eq(noise[5:7])
        ports = {Step.READING: dut.reading, Step.IMAGE: dut.image}
        if self._exact:
            ports[Step.MODE] = dut.mode
        m.d.comb += [
            *(port.payload.eq(payload) for port in ports.values()),
            dut.frame.ready.eq(~noise[11] & ~asleep[0]),
            dut.result.ready.eq(~noise[17] & ~asleep[1]),
        ]
        with m.Switch(kind):
            for each, port in ports.items():
                with m.Case(each):
                    m.d.comb += [port.valid.eq(offer), self.taken.eq(moves(port))]
            with m.Case(Step.WAIT):
                m.d.comb += self.taken.eq(waited == payload)
            with m.Case(Step.RESET, Step.IDENTIFY):
                m.d.comb += self.taken.eq(1)
            with m.Case(Step.STALL):
                m.d.comb += self.taken.eq(1)
                m.d.sync += [noise.eq(payload), asleep.eq(0)]

        probe = dut.probe
        lanes = [
            (valid[lane] & ~resetting, words.word_select(lane, PROBE_BITS))
            for lane in range(self._ports.probes)
            for valid, words in ((probe.sum_valid, probe.sum), (probe.output_valid, probe.output))
        ]
        events: dict[int, Any] = {
            Channel.INPUT: (probe.input_valid, probe.input),
            **dict(zip(_IN_LANES, lanes, strict=False)),
            **dict(enumerate(lanes[len(_IN_LANES) :], start=len(Channel))),
            Channel.FRAME: (moves(dut.frame), dut.frame.payload),
            Channel.RESULT: (moves(dut.result), dut.result.payload),
            Channel.RESET: (resetting, 0),
            Channel.IDENTITY: (kind == Step.IDENTIFY, Mux(payload[0], dut.build_id, dut.model_id)),
        }
        if self._exact:
            events[Channel.SIZE] = moves(dut.frame) & dut.frame.payload.last, dut.exact_size
        for channel, (valid, value) in events.items():
            m.d.comb += [
                self.events[channel].eq(valid),
                self.values.word_select(channel, 32).eq(value),
            ]
        return m
