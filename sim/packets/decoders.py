"""Compares a back end that only decodes packets with the reference."""

import numpy as np

from meterpress.base.arrays import Integers
from meterpress.codec.packets.layout import MOST_READINGS
from meterpress.sim.backends.base import Figures, Output, PacketDecoder
from meterpress.sim.compare import Mismatch
from meterpress.sim.packets.stimulus import FUZZED, METERS, judged, real_sequences, sequences
from meterpress.sim.stimulus import Batch


def compare_packets(
    backend: PacketDecoder, target: str, batches: list[Batch], exact_frames: int | None
) -> Figures:
    """Raises `Mismatch` at the first difference. Up to `exact_frames` real windows are sent too."""
    models, declared = backend.models, backend.stages("")
    most = (
        backend.exact_readings if exact_frames is None else exact_frames * backend.model.grid.length
    )
    real = real_sequences(backend.model, _real_readings(batches, most))
    made = [own for each in models for own in sequences(each, METERS, FUZZED, beside=models)]
    cases = judged(models, [*real, *made])
    outputs, compared = backend.decode(cases), set[str]()
    if len(outputs) != len(cases):
        raise Mismatch(f"{target} gave {len(outputs)} results for {len(cases)} packets")
    for case, got in zip(cases, outputs, strict=True):
        expected = backend.expected(case.alone)
        if unknown := (got.keys() | expected.keys()).difference(declared):
            raise Mismatch(f"{target} gave a stage that it does not declare: {min(unknown)}")
        if difference := _first_difference(declared, expected, got):
            raise Mismatch(
                f"{target} differs from the reference at the packet {case.payload.hex()} "
                f"({case.name}, received at {case.received}): {difference}"
            )
        compared.update(expected)
    return {
        "packets": len(cases),
        "packets_from_data": sum(map(len, real)),
        "packets_refused": sum(bool(each.alone.refusal) for each in cases),
        "stages": [stage for stage in declared if stage in compared],
        "not_compared": [stage for stage in declared if stage not in compared],
        **backend.figures(),
    }


def _real_readings(batches: list[Batch], most: int) -> Integers:
    """At most so many of the readings that are present, in parts from all over the data."""
    present = [each.counts[~each.missing] for each in batches if each.source is not None]
    counts = np.concatenate([np.empty(0, np.int64), *present])
    every = max(len(counts) // max(most, 1), 1)
    return counts[np.arange(len(counts)) // MOST_READINGS % every == 0][:most]


def _first_difference(stages: list[str], expected: Output, got: Output) -> str | None:
    for stage in stages:
        ours, theirs, where = expected.get(stage, "nothing"), got.get(stage, "nothing"), stage
        if ours == theirs:
            continue
        while isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
            at = next(n for n in range(len(ours)) if ours[n] != theirs[n])
            ours, theirs, where = ours[at], theirs[at], f"{where}[{at}]"
        return f"{where}: expected {ours!r}, got {theirs!r}"
    return None
