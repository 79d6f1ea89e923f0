"""Raw readings to the encoder's inputs and the frame's header, at a reading a cycle."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.quant.sketch.normaliser import SHAPE
from meterpress.rtl import streams
from meterpress.rtl.sketch.fast.pipeline import QUEUE_LATENCY, Pipeline, fields_of, queued
from meterpress.rtl.sketch.fast.scaler import Scaler
from meterpress.rtl.sketch.fast.survey import SURVEY_CYCLES, Survey
from meterpress.rtl.sketch.gate import GATE_LATENCY, Gate
from meterpress.rtl.store import Store
from meterpress.rtl.streams import moves


class FastNormaliser(wiring.Component):
    """Takes `length` readings, and gives their header, their shape and, with gaps, their mask.

    One window is surveyed while the one before is scaled, and the gate adds a third pass. `section`
    goes with each value of `shape`. A window with no readings gives nothing.
    """

    def __init__(self, length: int, store: Store) -> None:
        self._length, self._store = length, store
        self._section_bits = (store.contents.banks - 1).bit_length()
        super().__init__(
            {
                "readings": In(streams.READINGS),
                "shape": Out(streams.vector(SHAPE)),
                "section": Out(max(self._section_bits, 1)),
                "header": Out(streams.header(length, self._section_bits)),
                "mask": Out(streams.MASK),
            }
        )

    @staticmethod
    def cycles(length: int) -> int:
        """The most that a window takes."""
        return max(length, SURVEY_CYCLES)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.survey = survey = Survey(self._length, self._section_bits)
        m.submodules.scaler = scaler = Scaler()
        connect(m, flipped(self.readings), survey.readings)
        connect(m, queued(m, "window", survey.slots, self._length + SURVEY_CYCLES), scaler.slots)
        connect(m, survey.scale, scaler.scale)
        connect(m, scaler.mask, flipped(self.mask))
        if self._section_bits:
            self._add_curve(m, *self._add_gate(m, scaler.shape, survey.header))
        else:
            connect(m, survey.header, flipped(self.header))
            always = _sections(1).create(path=("always",))
            m.d.comb += always.valid.eq(1)
            self._add_curve(m, queued(m, "shapes", scaler.shape, QUEUE_LATENCY), always)
        return m

    def _add_gate(self, m: Module, shape: Any, header: Any) -> tuple[Any, Any]:
        """Holds windows back for their sections. Gives the headers; returns shapes and sections."""
        m.submodules.gate = gate = Gate(self._length, self._store)
        picked, current = (
            _sections(self._section_bits).create(path=(name,)) for name in ("picked", "current")
        )
        m.d.comb += [
            gate.valid.eq(moves(shape)),
            gate.shape.eq(shape.payload.data),
            gate.last.eq(shape.payload.last),
            picked.valid.eq(gate.done),
            picked.payload.section.eq(gate.section),
        ]
        depth = self._length + GATE_LATENCY + QUEUE_LATENCY + 1
        # The gate cannot wait, so there is room for the section of every shape that can be queued.
        windows = 2 * depth // self._length + 2
        sections = queued(m, "sections", picked, windows)
        headers = queued(m, "headers", header, windows)

        join, both = Pipeline(m, "join"), sections.valid & headers.valid
        join.give(current, both, **fields_of(sections))
        join.hand_over(self.header, both, **fields_of(headers) | fields_of(sections))
        m.d.comb += [each.ready.eq(both & join.advance) for each in (sections, headers)]
        return queued(m, "shapes", shape, depth), current

    def _add_curve(self, m: Module, shapes: Any, sections: Any) -> None:
        pipeline, section = Pipeline(m, "companding"), sections.payload.section
        m.d.comb += [
            shapes.ready.eq(pipeline.advance & sections.valid),
            sections.ready.eq(moves(shapes) & shapes.payload.last),
        ]
        stage = pipeline.start(shapes.valid & sections.valid, section=section, **fields_of(shapes))
        curved = self._store.in_bank(section).read(m, "curve", stage.data, pipeline.advance)
        stage = stage.then()
        pipeline.give(self.shape, stage.valid, data=curved.value, last=stage.last)
        m.d.comb += self.section.eq(stage.then().section)


def _sections(bits: int) -> Any:
    return streams.stream_of(section=bits)
