"""Register stages that stall together, with their values kept in step."""

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import data, wiring

from meterpress.rtl.queues import Queue
from meterpress.rtl.streams import no_reset


class Pipeline:
    """Every stage moves on in a cycle when `advance` is high, which is when no output is blocked.

    Its logic lies in a module of its own, so its methods may be called inside any `If`.
    """

    def __init__(self, m: Module, name: str = "pipeline") -> None:
        m.submodules[name] = self._m = Module()
        self.advance = Signal(init=1)

    def start(self, valid: Any, **values: Any) -> Stage:
        """What enters the pipeline in this cycle, if it is `valid` and the pipeline advances."""
        return Stage(self, None, valid=valid, **values)

    def register(self, value: Any, name: str, *, reset: bool = False) -> Signal:
        later = Signal(Value.cast(value).shape(), name=name, reset_less=not reset)
        with self._m.If(self.advance):
            self._m.d.sync += later.eq(value)
        return later

    def give(self, port: Any, valid: Any, **fields: Any) -> None:
        """Ends in the stream `port`. The pipeline stalls whenever that does."""
        m = self._m
        with m.If(port.valid & ~port.ready):
            m.d.comb += self.advance.eq(0)
        self._offer(port, self.advance, valid, fields)

    def hand_over(self, port: Any, valid: Any, **fields: Any) -> None:
        """Like `give`, for a value that may wait long: only the next such value stalls for it."""
        m = self._m
        with m.If(port.valid & valid):
            m.d.comb += self.advance.eq(0)
        self._offer(port, ~port.valid, valid & self.advance, fields)

    def _offer(self, port: Any, free: Value, valid: Any, fields: dict[str, Any]) -> None:
        m = self._m
        held: Any = no_reset("held", port.payload.shape())
        m.d.comb += port.payload.eq(held)
        with m.If(port.ready):
            m.d.sync += port.valid.eq(0)
        with m.If(free):
            m.d.sync += port.valid.eq(valid)
            m.d.sync += [held[name].eq(value) for name, value in fields.items()]


class Stage:
    """One item's values, as attributes. A value of an earlier stage is delayed to this one."""

    def __init__(self, pipeline: Pipeline, before: Stage | None, **values: Any) -> None:
        self._pipeline, self._before = pipeline, before
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        if self._before is None:
            raise AttributeError(name)
        delayed = self._pipeline.register(getattr(self._before, name), name, reset=name == "valid")
        setattr(self, name, delayed)
        return delayed

    def then(self, **values: Any) -> Stage:
        """The next stage, which has these values in registers."""
        held = {name: self._pipeline.register(value, name) for name, value in values.items()}
        return Stage(self._pipeline, self, **held)


def fields_of(port: Any) -> dict[str, Any]:
    """A stream's payload, by the names of its fields."""
    layout: data.Layout = port.payload.shape()
    return {str(name): port.payload[name] for name, _ in layout}


def queued(m: Module, name: str, source: Any, depth: int) -> Any:
    """The stream `source` after a queue and a register, QUEUE_LATENCY cycles later."""
    m.submodules[name] = queue = Queue(source.payload.shape(), depth)
    wiring.connect(m, source, queue.inputs)
    outputs = queue.outputs.signature.create(path=(name,))
    pipeline = Pipeline(m, f"{name}_register")
    pipeline.give(outputs, queue.outputs.valid, **fields_of(queue.outputs))
    m.d.comb += queue.outputs.ready.eq(pipeline.advance)
    return outputs


QUEUE_LATENCY = 3
