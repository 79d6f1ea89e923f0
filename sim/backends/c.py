"""The generated C: natively, and on an emulated Cortex-M4 and Cortex-M0+."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from meterpress.codec.packets.blob import has_packets
from meterpress.codec.packets.registers import QUEUE_WORDS
from meterpress.hls.c.folder import write_folder
from meterpress.hls.c.prefix import Prefix
from meterpress.hls.c.sources import c_files
from meterpress.quant.model import Model
from meterpress.sim.backends.base import Backend, Figures
from meterpress.sim.compare import CLASS, FRAME, NOTHING, PROBABILITIES, Stages, until_last
from meterpress.sim.harness.bench import Channel
from meterpress.sim.harness.c_runs import TASKS_IN_C, CortexM0, CortexM4, Emulated, Native, steps_of
from meterpress.sim.harness.packet_runs import PACKET_FILES, EmulatedPackets, NativePackets
from meterpress.sim.harness.rtl_run import stages_of
from meterpress.sim.packets.c_costs import MEASURED_READINGS, Costs
from meterpress.sim.packets.c_tasks import Calls, packet_task, present_readings
from meterpress.sim.packets.vectors import write_vectors
from meterpress.sim.stimulus import Batch
from meterpress.sim.tasks import (
    CALLS,
    CONTEXT,
    CONTEXT_FRAME,
    EXACT,
    EXACT_FRAME,
    EXACT_SIZE,
    FITTED_FRAME,
    KEPT,
    SKETCH,
    Task,
    context_depth,
)

_BUILDS: dict[str, type[Native | Emulated]] = {
    "native": Native,
    "cortex-m4": CortexM4,
    "cortex-m0": CortexM0,
}
# What firmware that keeps a context calls, if it gives a bound.
CONTEXT_CALLS = tuple(f"meterpress_{n}" for n in ("forget", "exact_after", "remember", "skip"))


def context_windows(model: Model) -> int:
    """How many windows fill a context."""
    return -(-context_depth(model) // model.grid.length)


def _queue_words(folder: Path) -> int:
    """As the header has it, where a firmware's author may have changed it."""
    header = (folder / "meterpress_packet.h").read_text(errors="replace")
    found = re.search(r"#define METERPRESS_QUEUE_WORDS +(\d+)", header)
    return int(found[1]) if found else QUEUE_WORDS


class C(Backend):
    options = Prefix
    simulators = tuple(_BUILDS)
    exact_readings = 30_000

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self.variants = self.simulators if simulator is None else (simulator,)
        self._queue = _queue_words(folder) if has_packets(model) else 0
        self._packets = packet_task(self._queue)
        self.model_stages[self._packets] = self._packets.stages(model)
        with_packets = self.variants if has_packets(model) else ()
        with ThreadPoolExecutor() as pool:
            builds = pool.map(lambda name: _BUILDS[name](model, folder, scratch), self.variants)
            packet_builds = pool.map(self._build_packets, with_packets)
            self._builds = dict(zip(self.variants, builds, strict=True))
            self._packet_builds = dict(zip(with_packets, packet_builds, strict=True))

    def _build_packets(self, variant: str) -> NativePackets | EmulatedPackets:
        if issubclass(kind := _BUILDS[variant], Emulated):
            return EmulatedPackets(kind.processor, self.folder, self.scratch)
        return NativePackets(self.folder, self.scratch)

    @classmethod
    def generate(cls, model: Model, options: Prefix, folder: Path) -> None:
        write_folder(model, folder, options)
        if has_packets(model):
            write_vectors(model, folder)

    @staticmethod
    def sources(model: Model, folder: Path) -> set[str]:
        headers = (path.name for path in folder.glob("meterpress*.h"))
        return {*c_files(model), *headers, *(PACKET_FILES if has_packets(model) else ())}

    def stages(self, variant: str) -> list[str]:
        stages = [
            stage for task in (*TASKS_IN_C, self._packets) for stage in self.model_stages[task]
        ]
        probed = set(self.model_stages[SKETCH]) - {FRAME, CLASS, PROBABILITIES}
        absent = {EXACT_SIZE} if self._builds[variant].probes else {EXACT_SIZE, *probed}
        return [stage for stage in stages if stage not in absent]

    def run(self, task: Task, batch: Batch, variant: str) -> Stages:
        if isinstance(batch, Calls):
            return batch.by_stage(self._packet_builds[variant].run(batch.calls))
        build = self._builds[variant]
        run = build.run(task.name, steps_of(batch))
        if task is SKETCH:
            return stages_of(run, self.model, probes=build.probes)
        values = run.events[Channel.FRAME].astype(np.int64)
        rows = until_last(np.where(values < 0, NOTHING, values), (values < 0).astype(np.int64))
        if task is CALLS:
            return {stage: rows[n : n + 1] for n, stage in enumerate(self.model_stages[CALLS])}
        if task is CONTEXT:
            kept = run.events[Channel.RESULT].reshape(batch.counts.shape)
            return {CONTEXT_FRAME: rows, KEPT: kept}
        return {EXACT_FRAME if task is EXACT else FITTED_FRAME: rows}

    def figures(self) -> Figures:
        return {"ran_on": list(self._builds)}

    def costs(self, batch: Batch) -> Figures:
        """Of the first window that has a whole context before it, or else of the last."""
        week = batch[: context_windows(self.model) + 1]
        figures: Figures = {}
        for variant, build in self._builds.items():
            if isinstance(build, Emulated):
                name = variant.replace("-", "_")
                figures |= {name + kind: each for kind, each in self._costs(build, week).items()}
        return figures | self._packet_costs(batch)

    def _packet_costs(self, batch: Batch) -> Figures:
        figures: Figures = {}
        builds = {n: b for n, b in self._packet_builds.items() if isinstance(b, EmulatedPackets)}
        if builds:
            costs = Costs(self.model, self._queue, present_readings(batch, MEASURED_READINGS))
            for variant, build in builds.items():
                name = variant.replace("-", "_")
                figures |= {f"{name}_{kind}": each for kind, each in costs.on(build).items()}
        return figures

    def _costs(self, build: Emulated, week: Batch) -> Figures:
        figures, day = {}, week[-1:]
        if self.model.sketch:
            cost = build.cost("sketch", steps_of(day))
            figures[""] = build.figures(cost, "meterpress_sketch") | {
                "encoder_instructions": cost.instructions["meterpress_encoder"],
                "encoder_flash_bytes": build.flash_bytes("meterpress_encoder"),
            }
        if predictor := self.model.predictor:
            alone, after = (
                steps_of(replace(each, modes=np.full(len(each), predictor.bound)))
                for each in (day, week)
            )
            figures["_exact"] = build.figures(build.cost("exact", alone), "meterpress_exact")
            figures["_context"] = build.figures(build.cost("day", after), *CONTEXT_CALLS)
        return figures
