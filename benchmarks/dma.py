"""The PYNQ's default design: its sustained rates through the simulated DMA, on the test days."""

import runpy
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import meterpress
from benchmarks.harness import Workspace, print_table
from meterpress.boards.package import expected_replies
from meterpress.boards.toolchains.vivado import AVAILABLE, VivadoMissing
from meterpress.flows.data.loading import read_windows
from meterpress.quant.storage import load_meter_model
from tests.virtual_boards import VirtualMmio, compile_axi

# Cycles from a request to its answer: 0.56 µs at the PYNQ's clock, and then five times that.
LATENCIES = 40, 200
SKETCHES, EXACT_FRAMES = 2000, 300
BOUNDS = 0, 10, 50


def report(space: Workspace) -> None:
    project = space.folder / "dma"
    try:
        used = meterpress.bitstream(space.default_model, project, board="pynq")
    except VivadoMissing as missing:
        used = missing.result
    row = {name: f"{used[name]:,} of {most:,}" for name, most in AVAILABLE.items()}
    print_table("The whole PYNQ design, synthesized by Yosys", [row])
    with tempfile.TemporaryDirectory() as scratch:
        rates = _rates(
            space.default_model, space.test, project, compile_axi(project, Path(scratch))
        )
        print_table("Through the DMA, simulated; every reply equals the reference's", rates)


def _rates(path: Path, data: Path, project: Path, program: Path) -> Iterator[dict[str, object]]:
    model, driver = load_meter_model(path), runpy.run_path(str(project / "driver.py"))
    days = read_windows(data, model.grid)
    for latency in LATENCIES:
        with VirtualMmio(program, latency, memory_bytes=1 << 23) as mmio:
            link = driver["DmaLink"](mmio, mmio.memory.allocate, timeout=60)
            encoder = driver["Encoder"](link)
            some = days[:: max(len(days) // SKETCHES, 1)][:SKETCHES]
            sketches = encoder.encode(some.counts, some.missing)
            results = zip(sketches.labels, 256 * sketches.probabilities, strict=True)
            replies = [
                frame + (bytes([label, *map(int, shares)]) if sketches.classes else b"")
                for frame, (label, shares) in zip(sketches.frames, results, strict=True)
            ]
            assert replies == expected_replies(model, some.counts, some.missing)
            yield _row("Sketches", some, link, latency)

            some = days[:: max(len(days) // EXACT_FRAMES, 1)][:EXACT_FRAMES]
            for bound in BOUNDS if latency == LATENCIES[0] else BOUNDS[:1]:
                frames = encoder.exact(some.counts, some.missing, bound)
                right = meterpress.encode(model, some.counts, some.missing, max_error=bound)
                assert frames == list(right)
                yield _row(f"Within {bound} counts" if bound else "Exact", some, link, latency)


def _row(kind: str, days: Any, link: Any, latency: int) -> dict[str, object]:
    return {
        "Frames": kind,
        "Windows": f"{len(days):,}",
        "Memory latency, cycles": latency,
        "Cycles a window": f"{link.cycles / len(days):,.1f}",
        "Cycles a reading": f"{link.cycles / days.counts.size:.2f}",
        "Windows a second": f"{len(days) / link.seconds:,.0f}",
    }
