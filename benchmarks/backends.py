"""Every back end on real windows, and the C code's cost on a Cortex-M4 and a Cortex-M0+."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Workspace, command, print_table
from meterpress.flows.data.loading import read_windows
from meterpress.flows.hardware.verification import verify
from meterpress.hls.c.sources import write_sources
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.readings.windows import Windows
from meterpress.sim.backends.c import CONTEXT_CALLS, context_windows
from meterpress.sim.harness.c_runs import CortexM0, CortexM4, steps_of
from meterpress.sim.stimulus import Action, Batch

DAYS = 100
# Each has a bound in counts, or a size.
KINDS = {"Exact": (0, 0), "±10 counts": (10, 0), "At most 51 bytes": (51, Action.FIT)}
TARGETS = ("c", "hls4ml", "qkeras", "finn")


def report(space: Workspace) -> None:
    default = load_meter_model(space.default_model)
    models = {
        "Reference encoder": space.reference_model(8),
        "Default, sketch only": replace(default, classifier=None),
        "Default, with its classifier": default,
    }
    print_table("Sketches in C", (row for each in models.items() for row in _sketch_costs(*each)))
    path = space.folder / "small.safetensors"
    command("train", space.train, "-o", path, "--exact-only", "--predictor", "small")
    small = load_meter_model(path)
    days = _days_with_context(small, read_windows(space.test, small.grid))
    print_table(f"`small` in C, on {len(days)} days with context", _exact_costs(small, days))

    # Verifying is about arithmetic, so windows that were trained on serve as well.
    test = pl.read_parquet(space.test)
    more = pl.read_parquet(space.train).sort("meter", "time").head(len(test))
    pl.concat([test, more]).write_parquet(data := space.folder / "verified.parquet")
    rows = []
    for target in TARGETS:
        result, seconds = command("verify", space.default_model, "--target", target, "--data", data)
        rows.append(
            {
                "Target": f"`{target}`",
                "Frames, all equal": f"{result['frames']:,}",
                "Frames a second": f"{result['frames_a_second']:,}",
                "Whole command, s": f"{seconds:.0f}",
            }
        )
    print_table("Verifying the other back ends", rows)


def _sketch_costs(name: str, model: Model) -> Iterator[dict[str, object]]:
    figures = verify(replace(model, predictor=None), target="c")
    for build, key in ((CortexM4, "cortex_m4"), (CortexM0, "cortex_m0")):
        own = {figure.replace("_", " "): f"{n:,}" for figure, n in figures[key].items()}
        yield {"Model": name, "Processor": build.processor.name, **own}


def _days_with_context(model: Model, windows: Windows) -> list[Batch]:
    """Evenly spread. Each is the last window of its batch, and the others are its meter's."""
    size, meters = context_windows(model) + 1, windows.keys["meter"].to_numpy()
    firsts = np.flatnonzero(meters[size - 1 :] == meters[: 1 - size])
    chosen = firsts[np.unique(np.linspace(0, len(firsts) - 1, DAYS).astype(int))]
    every = Batch("data", windows.counts, windows.missing)
    return [every[first : first + size] for first in chosen]


def _exact_costs(model: Model, days: list[Batch]) -> Iterator[dict[str, object]]:
    """A fitted day's context is exact."""
    with tempfile.TemporaryDirectory() as name:
        write_sources(model, folder := Path(name))
        for processor in (CortexM4, CortexM0):
            build = processor(model, folder, folder)
            for kind, (number, action) in KINDS.items():
                modes, actions = np.full((2, len(days[0])), [[number], [action]])
                modes[:-1] = 0 if action else number
                asked = (replace(day, modes=modes, actions=actions) for day in days)
                costs = [build.cost("day", steps_of(day)) for day in asked]
                work = [cost.instructions.total() for cost in costs]
                calls = [*CONTEXT_CALLS, *(["meterpress_fit_after"] if action else [])]
                yield {
                    "Processor": build.name,
                    "Frames": kind,
                    "Mean instructions": f"{np.mean(work):,.0f}",
                    "Most instructions": f"{max(work):,}",
                    "Flash bytes": f"{build.figures(costs[0], *calls)['flash_bytes']:,}",
                    "RAM bytes": f"{max(cost.ram_bytes for cost in costs):,}",
                    "Frame bytes": f"{np.mean([cost.frame for cost in costs]):.1f}",
                }
