"""Exact and bounded frames beside general compressors, and beside sketches at equal bytes."""

import time
from collections.abc import Callable, Iterator

import numpy as np
from pcodec import DeltaSpec

from benchmarks.harness import Workspace, command, print_table
from benchmarks.peers import compressors
from meterpress.codec.coding import decode, decode_all, encode
from meterpress.codec.frames import Frames
from meterpress.evals.peers.sketches import SketchPeers
from meterpress.evals.report.sections import errors_by_size
from meterpress.flows.data.loading import read_windows
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.readings.windows import Windows

BOUNDS = (0, 10, 50)
_TIMED_READINGS, _MOST_FOR_DICTIONARY, _FLIPS = 20_000_000, 8000, 20_000


def report(space: Workspace) -> None:
    model = load_meter_model(space.default_model)
    train, test = (read_windows(each, model.grid) for each in (space.train, space.test))
    print_table("Bytes a frame", (_sizes(space, train, test, bound) for bound in BOUNDS))
    print_table("Millions of readings a second", [dict(_speeds(model, test))])
    print_table(
        "RMSE as a share of each window's range, in the same bytes",
        (
            {name: f"{n:.4f}" if isinstance(n, float) else n or "" for name, n in row.items()}
            for row in errors_by_size(model, SketchPeers(train), test)
        ),
    )
    kinds: dict[str, dict] = {
        "sketch": {"sketch": True},
        "exact": {},
        "±10 counts": {"max_error": 10},
    }
    print_table(
        "One flipped bit in a frame",
        (
            {"Frame": name, "Undetected": _undetected(model, test, kind)}
            for name, kind in kinds.items()
        ),
    )


def _rows(windows: Windows) -> list[compressors.Row]:
    pairs = zip(windows.counts.astype(np.int64), windows.missing, strict=True)
    return [row[~gaps] for row, gaps in pairs]


def _sizes(space: Workspace, train: Windows, test: Windows, bound: int) -> dict[str, object]:
    error = ["--max-error", f"{bound * test.grid.resolution:g}"]

    def ours(predictor: str, trained_for: int) -> float:
        """The bound 0 comes first, so its model is there for the others."""
        model = space.folder / f"{predictor}-{trained_for}.safetensors"
        if trained_for == bound:
            kind = "--exact-only", "--predictor", predictor
            command("train", space.train, "-o", model, *kind, *error)
        archive = space.folder / "archive.parquet"
        options = "--model", model, "--span", "window", *error
        summary, _ = command("compress", space.test, *options, "--overwrite", "-o", archive)
        return float(summary["bytes_a_frame"])

    size = ours("large", bound)
    some = train[np.random.default_rng(0).permutation(len(train))[:_MOST_FOR_DICTIONARY]]
    peers = compressors.mean_sizes(_rows(some), _rows(test), bound)
    libraries = min(each for name, each in peers.items() if "Rice" not in name)
    return {
        "Bound, counts": bound,
        "`large`": f"{size:.1f}",
        "`large` trained for exact": f"{ours('large', 0) if bound else size:.1f}",
        "`small`": f"{ours('small', bound):.1f}",
        **{name: f"{each:.1f}" for name, each in peers.items()},
        "Best library over ours": f"{libraries / size:.2f}",
    }


def _speeds(model: Model, test: Windows) -> Iterator[tuple[str, str]]:
    def rate(readings: int, work: Callable[[], object]) -> str:
        started = time.perf_counter()
        work()
        return f"{readings / (time.perf_counter() - started) / 1e6:.1f}"

    many = test[np.arange(_TIMED_READINGS // test.grid.length) % len(test)]
    decode(model, frames := encode(model, many.counts, many.missing))
    yield "`encode()`", rate(many.counts.size, lambda: encode(model, many.counts, many.missing))
    yield "`decode()`", rate(many.counts.size, lambda: decode(model, frames))
    rows, peers = _rows(test), (compressors.sz3(0), compressors.pcodec(DeltaSpec.no_op()))
    for name, size in zip(("SZ3", "pcodec"), peers, strict=True):
        compress = map(size, rows)
        yield f"{name} compressing, one core", rate(test.counts.size, lambda n=compress: sum(n))  # type: ignore[misc]


def _undetected(model: Model, test: Windows, kind: dict) -> str:
    frames, random = encode(model, test.counts, test.missing, **kind), np.random.default_rng(0)
    damaged = Frames.of(frames[row] for row in random.integers(len(frames), size=_FLIPS))
    bits = 8 * damaged.offsets[:-1] + random.integers(8 * damaged.sizes)
    damaged.data[bits >> 3] ^= (1 << (bits & 7)).astype(np.uint8)
    return f"{np.mean(decode_all(model, damaged).faults == 0):.1%}"
