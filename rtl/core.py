"""What both arrangements of the core have: its ports, its identity and its model's storage."""

from abc import ABC, abstractmethod
from typing import Any

from amaranth import Module, ResetInserter
from amaranth.lib import wiring
from amaranth.lib.wiring import connect, flipped

from meterpress.rtl.layout import Layout
from meterpress.rtl.store import Loader, Store


class Core(wiring.Component, ABC):
    """Raw readings in, frame bytes and class out. See docs/hardware.md.

    While `loaded` is low, the datapath is held in reset and takes no readings.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._model, self._store = layout, layout.model, Store(layout.contents)
        super().__init__(layout.outline.signature)

    def elaborate(self, platform: Any) -> Module:
        m, store = Module(), self._store
        m.d.comb += [
            self.model_id.eq(store.setting("model_id")),
            self.build_id.eq(store.contents.build_id),
        ]
        if store.rom:
            m.d.comb += [self.loaded.eq(1), self.image.ready.eq(1)]
            gated = ResetInserter({})  # A ROM is always loaded, so this adds no reset.
        else:
            m.submodules.loader = loader = Loader(store)
            connect(m, flipped(self.image), loader.image)
            m.d.comb += self.loaded.eq(loader.loaded)
            gated = ResetInserter(~loader.loaded)
        self._add_datapath(m, gated)
        return m

    @abstractmethod
    def _add_datapath(self, m: Module, gated: Any) -> None:
        """Adds each part as `gated(part)`, which holds it in reset until a model is loaded."""
