"""A buffered window to its exact or bounded frame."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.quant.exact.mixture import OUTPUT
from meterpress.quant.exact.spec import FEATURE, Spec
from meterpress.rtl import streams
from meterpress.rtl.exact.features import Features
from meterpress.rtl.exact.frame_buffer import FrameBuffer
from meterpress.rtl.exact.mixture import Mixture
from meterpress.rtl.exact.planner import Planner
from meterpress.rtl.exact.ports import largest_frame
from meterpress.rtl.exact.range_coder import RangeCoder
from meterpress.rtl.exact.window import lent_window
from meterpress.rtl.store import Store


class ExactEncoder(wiring.Component):
    """All but the predictor's network, which lies between `features` and `outputs`.

    The planner goes over the window first. Then the features, the network, the mixture and the
    coder each work on another reading. `size` has the frame's size while its bytes go out.
    """

    def __init__(self, spec: Spec, length: int, store: Store) -> None:
        self._spec, self._length, self._store = spec, length, store
        super().__init__(
            {
                "window": In(lent_window(length)),
                "features": Out(streams.vector(FEATURE)),
                "outputs": In(streams.vector(OUTPUT)),
                "frame": Out(streams.BYTES),
                "size": Out(range(largest_frame(length) + 1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.planner = planner = Planner(self._length)
        m.submodules.features = features = Features(self._spec, self._length)
        m.submodules.mixture = mixture = Mixture(len(self._spec.centres))
        m.submodules.coder = coder = RangeCoder()
        m.submodules.buffer = buffer = FrameBuffer(self._length)
        for source, sink in (
            (flipped(self.window), planner.window),
            (planner.symbols, features.symbols),
            (features.features, flipped(self.features)),
            (features.points, mixture.points),
            (flipped(self.outputs), mixture.outputs),
            (mixture.counts, coder.counts),
            (planner.tokens, coder.tokens),
            (coder.coded, buffer.coded),
            (buffer.size, planner.size),
            (planner.verdict, buffer.verdict),
            (buffer.frame, flipped(self.frame)),
        ):
            connect(m, source, sink)
        m.d.comb += [
            planner.bound.eq(self._store.setting("bound")),
            buffer.tag.eq(self._store.setting("tag")),
            self.size.eq(buffer.size.payload),
        ]
        return m
