"""A window's symbols to each reading's features and centres, at a slot every period."""

from itertools import batched
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.quant.exact.spec import FEATURE, Op, Step
from meterpress.rtl.exact.folded.history import READ_CYCLES, History
from meterpress.rtl.exact.folded.ports import points_of
from meterpress.rtl.exact.folded.queue import QUEUE_CYCLES, ClaimedQueue
from meterpress.rtl.exact.folded.search import Match, Search
from meterpress.rtl.exact.folded.slots import Slots
from meterpress.rtl.exact.folded.timeline import Timeline
from meterpress.rtl.exact.folded.timetable import Kind, Timetable
from meterpress.rtl.exact.folded.units import Source, Unit
from meterpress.rtl.exact.ports import WORDS
from meterpress.rtl.streams import beats, moves

_OF_THE_SLOT = Op.POSITION, Op.FRESH, Op.COARSENESS, Op.REACH


class FoldedFeatures(wiring.Component):
    """Takes each window's lowest symbol, coarseness and reach, and then its symbols.

    It starts a slot every `timetable.period` cycles, with no pause between windows. The pipeline
    never stalls: a slot starts only once both queues at its end have room. The rate holds while
    at most `waiting` readings have given their features but not yet their `points`.
    """

    def __init__(self, timetable: Timetable, waiting: int = 0) -> None:
        self._timetable, self._waiting = timetable, waiting
        self._beats = beats(FEATURE, timetable.width)
        self._points = points_of(len(timetable.pruned.centres))
        outputs = {"features": Out(self._beats), "points": Out(self._points)}
        super().__init__({"symbols": In(WORDS), **outputs})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timetable = self._timetable
        length, period = timetable.pruned.length, timetable.period
        self._timeline = timeline = Timeline(m, period)

        def slots_in(cycles: int) -> int:
            return (timetable.latency + cycles) // period + 1

        # A window's symbols must stay until its last slot has left the pipeline.
        windows_ahead = -(-slots_in(READ_CYCLES) // length)
        m.submodules.slots = slots = Slots(length, windows_ahead.bit_length())
        features = ClaimedQueue(self._beats, slots_in(QUEUE_CYCLES), timetable.beats)
        points = ClaimedQueue(self._points, slots_in(QUEUE_CYCLES) + self._waiting)
        m.submodules.feature_queue, m.submodules.point_queue = features, points
        connect(m, flipped(self.symbols), slots.symbols)
        connect(m, features.out, flipped(self.features))
        connect(m, points.out, flipped(self.points))

        slot, starts = slots.slots.payload, moves(slots.slots)
        m.d.comb += slots.slots.ready.eq(timeline.pulse(-1) & features.room & points.room)
        m.d.comb += [queue.claim.eq(starts & slot.own.known) for queue in (features, points)]
        self._present = timeline.hold("present", starts & slot.own.known, -1, reset=True)
        values = self._run_program(m, slot, starts)
        self._send_features(m, features, values)
        self._send_points(m, points, values, slot)
        return m

    def _run_program(self, m: Module, slot: Any, starts: Value) -> dict[int, Source]:
        """Each step's value, by its number."""
        timeline, timetable, pruned = self._timeline, self._timetable, self._timetable.pruned
        history = History(m, slot.place, slot.own, starts)
        place, octave = (timeline.hold(name, slot[name], -1) for name in ("place", "octave"))
        latest = [timeline.hold(f"latest{n}", each, -1) for n, each in enumerate(slot.latest, 1)]
        given: dict[Op, Source] = {Op.LAST: latest[0]}
        matches: list[Match] = []
        if timetable.lanes:
            search = Search(m, timeline, history, pruned, timetable.lanes, place, latest)
            given, matches = given | search.extremes, search.matches

        values: dict[int, Source] = {}
        for number, (op, a, _) in pruned.needed.items():
            if op == Op.CONSTANT:
                values[number] = Const(a)
            elif op == Op.DISTANCE:
                values[number] = matches[a].distance
            elif op in _OF_THE_SLOT:
                values[number] = timeline.hold(op.name.lower(), slot[op.name.lower()], -1)
            elif op in given:
                values[number] = given[op]

        # Units read each other's values, so the registers are made before any unit is.
        units, results = [], {}
        for kind, timed in timetable.units.items():
            for index, numbers in enumerate(timed):
                steps = {time: pruned.program[number] for time, number in numbers.items()}
                name = f"{kind.name.lower()}{index}"
                units.append((kind, numbers, Unit(m, timeline, name, steps, values)))
                for time, number in numbers.items():
                    results[number] = Signal(kind.shape, name=f"result{number}")
                    done = time + kind.cycles - 1
                    values[number] = timeline.hold(f"value{number}", results[number], done)

        def age(step: Step) -> Source:
            return Const(step.b) if step.op == Op.BACK else matches[step.a].age

        for kind, numbers, unit in units:
            match kind:
                case Kind.RECALL:
                    result = unit.recall(history, place, latest[0], age, pruned.length)
                case Kind.ARITHMETIC:
                    result = unit.arithmetic()
                case Kind.LOGARITHM:
                    result = unit.logarithm()
                case Kind.AVERAGE:
                    result = unit.averages(octave, self._present)
            m.d.comb += [results[number].eq(result) for number in numbers.values()]
        return values

    def _send_features(self, m: Module, queue: ClaimedQueue, values: dict[int, Source]) -> None:
        timeline, timetable = self._timeline, self._timetable
        features = [values[number] for number in timetable.pruned.features]
        features += [Const(0)] * (-len(features) % timetable.width)
        rows = dict(
            enumerate(batched(features, timetable.width, strict=True), timetable.first_beat)
        )
        columns = [
            timeline.pick(f"feature{n}", FEATURE.bits, {time: row[n] for time, row in rows.items()})
            for n in range(timetable.width)
        ]
        sending = timeline.table("sending", dict.fromkeys(rows, 1), idle=0)
        present = timeline.at(self._present, timetable.first_beat, timetable.beats)
        m.d.sync += queue.write.eq(sending & present)
        m.d.comb += queue.word.eq(Cat(*columns, timeline.pulse(max(rows) + 1)))

    def _send_points(
        self, m: Module, queue: ClaimedQueue, values: dict[int, Source], slot: Any
    ) -> None:
        timeline, time, word = self._timeline, self._timetable.centres, queue.word
        sources = [
            (word.negative, timeline.hold("negative", slot.negative, -1)),
            (word.symbol, timeline.hold("symbol", slot.own.symbol, -1)),
            *zip(word.centres, map(values.get, self._timetable.pruned.centres), strict=True),
        ]
        m.d.comb += [field.eq(timeline.at(source, time)) for field, source in sources]
        m.d.comb += queue.write.eq(timeline.pulse(time) & timeline.at(self._present, time))
