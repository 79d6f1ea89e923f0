"""A buffered window to its exact or bounded frame."""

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
from meterpress.rtl.exact.sequencer import SENDING, Sequencer
from meterpress.rtl.store import Store


class ExactEncoder(wiring.Component):
    """Takes about 8,000 cycles per reading. `size` has the frame's size before its first byte."""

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
        sequencer = Sequencer(m, self.window, self._length, self._store, self.size)
        datapath, offered = sequencer.datapath, history.symbols.payload
        counts = Mux(mixture.counts.valid, mixture.counts.payload, datapath.counts.payload)
        m.d.comb += [
            offered.symbol.eq(datapath.symbol),
            offered.position.eq(sequencer.position[8:]),
            offered.coarseness.eq(sequencer.coarseness),
            offered.first.eq(sequencer.first),
            mixture.symbol.eq(datapath.symbol),
            mixture.negative.eq(sequencer.negative),
            coder.counts.valid.eq(datapath.counts.valid | mixture.counts.valid),
            coder.counts.payload.eq(counts),
            datapath.counts.ready.eq(coder.counts.ready),
            mixture.counts.ready.eq(coder.counts.ready),
            coder.first_byte.eq(Cat(self._store.setting("tag"), ~sequencer.usual, 1)),
            coder.sending.eq(sequencer.attempt == SENDING),
        ]
        datapath.run(m)
        with sequencer.machine():
            sequencer.find_divisor()
            sequencer.find_step()
            sequencer.find_widths()
            sequencer.put_header(coder)
            sequencer.put_readings(history, coder)
            sequencer.finish(coder)
        return m
