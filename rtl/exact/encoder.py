"""A window in the normaliser's buffer to its exact or bounded frame."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.quant.exact.history import FEATURE
from meterpress.quant.exact.mixture import OUTPUT
from meterpress.rtl import streams
from meterpress.rtl.exact.history import History
from meterpress.rtl.exact.mixture import Mixture
from meterpress.rtl.exact.range_coder import RangeCoder, size_bits
from meterpress.rtl.exact.steps import GIVING, Steps
from meterpress.rtl.store import Store


class ExactEncoder(wiring.Component):
    """Takes about 8,000 cycles a reading. `size` is the frame's, from before its first byte."""

    def __init__(self, length: int, store: Store) -> None:
        self._length, self._store = length, store
        super().__init__(
            {
                "window": In(streams.buffered_window(length)),
                "features": Out(streams.vector(FEATURE)),
                "outputs": In(streams.vector(OUTPUT)),
                "frame": Out(streams.BYTES),
                "size": Out(size_bits(length)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.history = history = History()
        m.submodules.mixture = mixture = Mixture()
        m.submodules.coder = coder = RangeCoder(self._length)
        connect(m, history.features, flipped(self.features))
        connect(m, flipped(self.outputs), mixture.outputs)
        connect(m, history.centres, mixture.centres)
        connect(m, coder.frame, flipped(self.frame))
        steps = Steps(m, self.window, self._length, self._store, self.size)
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
            coder.giving.eq(steps.attempt == GIVING),
        ]
        worker.run(m)
        with steps.machine():
            steps.find_divisor()
            steps.find_step()
            steps.find_widths()
            steps.put_header(coder)
            steps.put_readings(history, coder)
            steps.finish(coder)
        return m
