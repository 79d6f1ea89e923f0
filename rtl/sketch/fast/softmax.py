"""Logits to a class and its probabilities, at a class a cycle."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.sketch.softmax import ENTRY, LOGIT, SUM_DROP
from meterpress.rtl import streams
from meterpress.rtl.sketch.arithmetic import PRODUCT_HALF, distance, probability
from meterpress.rtl.sketch.fast.pipeline import Pipeline, Stage, fields_of, queued
from meterpress.rtl.store import Store
from meterpress.rtl.streams import moves, no_reset

# The multiplication is split here, so that it is short enough without a DSP block.
_LOW_BITS = 4


class FastSoftmax(wiring.Component):
    """Gives one result per class, each with the winning label.

    It makes three passes, each on another window: for the largest logit, for the sum of the
    exponentials, and for the products.
    """

    def __init__(self, classes: int, store: Store) -> None:
        self._classes, self._store = classes, store
        super().__init__({"logits": In(streams.vector(LOGIT)), "results": Out(streams.RESULTS)})

    @staticmethod
    def cycles(classes: int) -> int:
        """The most that a window takes."""
        return classes + 2

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        passes = largest, total, products = Module(), Module(), Module()
        for name, each in zip(("largest", "total", "products"), passes, strict=True):
            m.submodules[name] = each
        self._multiply(products, *self._sum(total, *self._find_largest(largest)))
        return m

    def _find_largest(self, m: Module) -> tuple[Any, Any]:
        logit, pipeline = self.logits.payload, Pipeline(m)
        index = Signal(range(self._classes))
        largest, label = no_reset("largest", logit.data.shape()), no_reset("label", index.shape())
        m.d.comb += self.logits.ready.eq(pipeline.advance)
        with m.If(moves(self.logits)):
            m.d.sync += index.eq(Mux(logit.last, 0, index + 1))
        stage = pipeline.start(self.logits.valid, index=index, **fields_of(self.logits)).then()
        with m.If(pipeline.advance & stage.valid & ((stage.index == 0) | (stage.data > largest))):
            m.d.sync += [largest.eq(stage.data), label.eq(stage.index)]
        return self._end_pass(m, pipeline, stage, largest=largest, label=label)

    def _sum(self, m: Module, logits: Any, summary: Any) -> tuple[Any, Any]:
        pipeline, stage = _start_pass(m, logits, summary)
        stage = stage.then(distance=distance(stage.largest, stage.data))
        entry = self._store.read(m, "softmax", stage.distance, pipeline.advance)
        stage = stage.then().then(data=entry.value)
        total = no_reset("total", range((self._classes << ENTRY.frac) + 1))
        first = Signal(init=1)
        with m.If(pipeline.advance & stage.valid):
            m.d.sync += [total.eq(Mux(first, 0, total) + stage.data), first.eq(stage.last)]
        return self._end_pass(m, pipeline, stage, total=total, label=stage.then().label)

    def _multiply(self, m: Module, exponentials: Any, summary: Any) -> None:
        pipeline, stage = _start_pass(m, exponentials, summary)
        entry = self._store.read(m, "softmax", stage.total[SUM_DROP:], pipeline.advance)
        stage = stage.then().then(inverse=entry.value)
        low, high = stage.inverse[:_LOW_BITS], stage.inverse[_LOW_BITS:]
        stage = stage.then(low=stage.data * low + PRODUCT_HALF, high=stage.data * high)
        stage = stage.then(biased=stage.low + (stage.high << _LOW_BITS))
        result = {"label": stage.label, "probability": probability(stage.biased)}
        pipeline.give(self.results, stage.valid, last=stage.last, **result)

    def _end_pass(
        self, m: Module, pipeline: Pipeline, stage: Stage, **found: Any
    ) -> tuple[Any, Any]:
        """The streams of the stage's values, and of what was `found` a cycle after their last."""
        values = streams.stream_of(data=stage.data.shape(), last=1).create(path=("values",))
        pipeline.give(values, stage.valid, data=stage.data, last=stage.last)
        shapes = {name: each.shape() for name, each in found.items()}
        summary, after = streams.stream_of(**shapes).create(path=("summary",)), stage.then()
        pipeline.hand_over(summary, after.valid & after.last, **found)
        return queued(m, "values", values, self._classes), summary


def _start_pass(m: Module, values: Any, summary: Any) -> tuple[Pipeline, Stage]:
    """A pipeline that takes each of a window's values together with the window's summary."""
    pipeline = Pipeline(m)
    m.d.comb += [
        values.ready.eq(pipeline.advance & summary.valid),
        summary.ready.eq(moves(values) & values.payload.last),
    ]
    valid = values.valid & summary.valid
    return pipeline, pipeline.start(valid, **fields_of(values), **fields_of(summary))
