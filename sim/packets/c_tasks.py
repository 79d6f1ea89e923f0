"""What `verify` asks of the C for packets: scripts of calls, whose results are its stages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from meterpress.base.arrays import Integers, Longs
from meterpress.codec.packets.acknowledgements import acknowledgement
from meterpress.codec.packets.blob import blob_of, codec_of, has_packets
from meterpress.codec.packets.check import digest_of
from meterpress.codec.packets.decoder import Refusal
from meterpress.codec.packets.encoder import Acknowledged
from meterpress.codec.packets.layout import (
    LARGEST_PACKET,
    MOST_CHANNELS,
    REGISTER_MASK,
    REGISTER_SIZES,
    SMALLEST_PACKET,
)
from meterpress.quant.model import Model
from meterpress.sim.compare import NOTHING, Stages, padded
from meterpress.sim.packets import scripts, stimulus
from meterpress.sim.packets.calls import BUILT_IN, Call, Kind, Script, Status, counted
from meterpress.sim.packets.recordings import FORMS
from meterpress.sim.packets.stimulus import Case, Result
from meterpress.sim.stimulus import Batch
from meterpress.sim.tasks import Task

STAGES = {
    Kind.CONSTANTS: "blob and constants of packets",
    Kind.BEGIN: "meterpress_begin",
    Kind.PUSH: "meterpress_push",
    Kind.WAITING: "meterpress_waiting",
    Kind.PACKET: "meterpress_packet",
    Kind.UPDATE: "meterpress_update",
    Kind.CONTEXT: "meterpress_use_context",
    Kind.ACKNOWLEDGE: "meterpress_acknowledge",
    Kind.LOAD: "meterpress_load",
    Kind.DECODE: "meterpress_decode",
    Kind.REFUSAL: "refusals of meterpress_decode",
    Kind.ACKNOWLEDGEMENT: "meterpress_acknowledgement",
}
_TROUBLED_METERS, _TROUBLED_SLOTS, _FUZZED = 8, 100, 60
# Of the windows that `verify` is given, so many readings are sent, and so many decoded.
_SENT_READINGS, _DECODED_READINGS = 768, 512


@dataclass(frozen=True)
class Calls(Batch):
    """In the place of windows, it has calls."""

    calls: Sequence[Call] = ()

    @classmethod
    def of(cls, name: str, calls: Sequence[Call]) -> Self:
        return cls(name, np.empty((0, 0), np.int64), np.empty((0, 0), np.bool_), calls=calls)

    def __len__(self) -> int:
        return len(self.calls)

    def describe(self, frame: int) -> str:
        about = self.calls[frame].about if frame < len(self) else ""
        return f"call {frame} of the {self.name}" + (f" ({about})" if about else "")

    def by_stage(self, rows: Longs) -> Stages:
        """From each call's row of results. A stage has nothing for the calls of other stages."""
        kinds, stages = np.resize([each.kind for each in self.calls], len(rows)), Stages()
        for kind in STAGES.keys() & {each.kind for each in self.calls}:
            own = rows[kinds == kind]
            width = int((own != NOTHING).sum(axis=1).max(initial=1))
            stages[STAGES[kind]] = np.where((kinds == kind)[:, None], rows[:, :width], NOTHING)
        return stages

    def expected(self) -> Stages:
        values = np.array([n for each in self.calls for n in each.result], np.int64)
        sizes = np.array([len(each.result) for each in self.calls])
        return self.by_stage(padded(values & REGISTER_MASK, sizes).astype(np.int64))


def packet_task(queue: int) -> Task:
    """For C whose queues have so many words."""
    return Task("packets", _stages, partial(_cases, queue), _reference)


def _stages(model: Model) -> list[str]:
    return list(STAGES.values()) if has_packets(model) else []


def _reference(model: Model, batch: Batch) -> Stages:
    assert isinstance(batch, Calls)
    return batch.expected()


def present_readings(batch: Batch, most: int) -> Integers:
    windows = batch[:most]
    return windows.counts[~windows.missing][:most].astype(np.int64)


def _cases(queue: int, model: Model, batches: list[Batch], _: int) -> list[Batch]:
    random, counts = np.random.default_rng(0), present_readings(batches[0], _SENT_READINGS)
    script, real = Script(model, queue), Script(model, queue)
    scripts.every_form(script, random)
    scripts.refusals(script, random)
    scripts.full_queue(script, random)
    scripts.resets(script)
    scripts.ends_of_time(script)
    for _ in range(_TROUBLED_METERS):
        scripts.troubled(script, random, _TROUBLED_SLOTS)
    scripts.long_context(real, random, counts)
    scripts.real_readings(real, counts)
    sent = stimulus.sequences(model, len(FORMS), _FUZZED)
    sent += stimulus.real_sequences(model, counts[:_DECODED_READINGS])
    decoding = [*decoder_calls(model, stimulus.judged([model], sent))]
    return [
        Calls.of("built-in model", [_constants(model)]),
        Calls.of("scripted meters", script.calls),
        Calls.of(f"meters that send the {batches[0].name}", real.calls),
        Calls.of("packets to decode", decoding),
    ]


def _constants(model: Model) -> Call:
    profile = codec_of(model).profile
    limits = SMALLEST_PACKET, LARGEST_PACKET, MOST_CHANNELS
    return Call(Kind.CONSTANTS, (), (profile.interval, profile.bound, *limits, *blob_of(model)))


def decoder_calls(
    model: Model, cases: Sequence[Case], blob: Sequence[int] = BUILT_IN
) -> Iterator[Call]:
    """Each packet after its meter's earlier ones, and also alone if it needs those."""
    profile = codec_of(model).profile
    loaded = profile.identity, profile.interval, profile.bound, profile.depth, profile.time_bits
    yield Call(Kind.LOAD, blob, (Status.OK, *loaded))
    yield Call(Kind.LOAD, counted(blob_of(model)[:-1]), (Status.BAD_SIZE, *loaded))
    meter = None
    for case in cases:
        # The C's time has 32 bits.
        if case.received > REGISTER_MASK:
            continue
        if case.meter != meter:
            meter = case.meter
            yield Call(Kind.FORGET)
        given = *counted(case.payload), case.received
        if case.alone != case.in_sequence:
            yield Call(Kind.DECODE, (*given, 0), _decoded(case.alone), case.name)
            yield Call(Kind.REFUSAL, (), (Status.NO_CONTEXT,), case.name)
        yield Call(Kind.DECODE, (*given, 1), _decoded(case.in_sequence), case.name)
        # Whether a damaged packet seems to have a context depends on where it is given up.
        if case.in_sequence.refusal == Refusal.SIZE:
            yield Call(Kind.REFUSAL, (), (Status.BAD_SIZE,), case.name)
        elif case.in_sequence.refusal == Refusal.TIME:
            yield Call(Kind.REFUSAL, (), (Status.DAMAGED,), case.name)
        yield from (_acknowledgement(run) for run in case.in_sequence.runs[:1] if run.readings)


def _decoded(result: Result) -> list[int]:
    values = [int(not result.refusal)]
    for run in result.runs:
        values += [run.channel, run.start, run.register, run.end_register, run.bound, run.net]
        values += [REGISTER_SIZES[run.size], len(run.readings), *run.readings]
    return values


def _acknowledgement(run: stimulus.Run) -> Call:
    end, span = run.start + len(run.readings), len(run.readings)
    digest = digest_of(run.channel, end, run.end_register, np.array(run.readings, np.int64))
    downlink = acknowledgement(run.channel, Acknowledged(end, span, run.end_register, digest))
    arguments = run.channel, end, run.end_register, span, *run.readings
    return Call(Kind.ACKNOWLEDGEMENT, arguments, tuple(downlink))
