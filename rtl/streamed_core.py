"""The fast arrangement of the core, in which each step has hardware of its own."""

from typing import Any

from amaranth import Module
from amaranth.lib.wiring import connect, flipped

from meterpress.rtl.core import Core
from meterpress.rtl.dispatcher import Dispatcher
from meterpress.rtl.exact.path import ExactPath
from meterpress.rtl.sketch.path import SketchPath


class StreamedCore(Core):
    """A sketch path, an exact path, or both behind a dispatcher. Many windows are in flight."""

    def _add_datapath(self, m: Module, gated: Any) -> None:
        model, layout, store = self._model, self._layout, self._store
        if layout.sketch:
            m.submodules.sketch = front = sketch = gated(SketchPath(model, layout.sketch, store))
            connect(m, sketch.result, flipped(self.result))
            connect(m, sketch.probe, flipped(self.probe))
        if layout.exact:
            m.submodules.exact = front = exact = gated(ExactPath(layout.exact, store))
            m.d.comb += self.exact_size.eq(exact.size)
        if layout.sketch and layout.exact:
            m.submodules.dispatcher = front = gated(Dispatcher(model.grid.length))
            connect(m, front.sketch_readings, sketch.readings)
            connect(m, sketch.frame, front.sketch_frame)
            connect(m, front.exact_readings, exact.readings)
            connect(m, front.exact_mode, exact.mode)
            connect(m, exact.frame, front.exact_frame)
        self._admit(m, self.reading, front.readings)
        if layout.exact:
            self._admit(m, self.mode, front.mode)
        connect(m, front.frame, flipped(self.frame))

    def _admit(self, m: Module, port: Any, inner: Any) -> None:
        """An empty queue is ready even in reset, when it would lose what it took."""
        m.d.comb += [
            inner.payload.eq(port.payload),
            inner.valid.eq(port.valid),
            port.ready.eq(inner.ready & self.loaded),
        ]
