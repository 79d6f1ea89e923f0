"""The hls4ml projects, in C simulation through their own top levels and test benches."""

import contextlib
import os
import posixpath
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from meterpress.base import tools
from meterpress.base.arrays import Integers
from meterpress.hls.vitis.project import Reuse, write_projects, write_vectors
from meterpress.quant.model import Model
from meterpress.rtl.contents import exported_networks
from meterpress.sim.backends.base import NetworkBackend
from meterpress.sim.compare import (
    CLASS,
    PROBABILITIES,
    NetworkInputs,
    agreed,
    output_stage,
    until_last,
)
from meterpress.sim.stimulus import hard_windows

_BENCH = "stream_test.cpp"


def _run_compiler(project: Path, *options: str) -> str:
    """Compiles all sources as one unit, since the fixed-point headers take most of the time."""
    flags = "-O1", "-std=c++14", "-Iwithout_vitis", "-Ifirmware/ap_types"
    sources = "-include", "stream.cpp", "-include", f"firmware/{project.name}.cpp", _BENCH
    return tools.run("c++", *flags, *sources, *options, folder=project)


class Hls4ml(NetworkBackend):
    options = Reuse
    front_end = "qonnx"

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(self._compile, self.networks))

    @classmethod
    def generate(cls, model: Model, options: Reuse, folder: Path) -> None:
        inputs = NetworkInputs.of(model, *hard_windows(model)).inputs
        write_projects(model, cls.front_end, options, inputs, folder)

    @staticmethod
    def sources(model: Model, folder: Path) -> set[str]:
        """The files that the compiler reads, except the test bench."""
        return {
            posixpath.normpath(f"{name}/{file}")
            for name in exported_networks(model)
            for file in _run_compiler(folder / name, "-MM").split()
            if file != _BENCH
        }

    def network_stages(self, name: str) -> list[str]:
        outputs = output_stage(self.model, name)
        return [outputs, CLASS, PROBABILITIES] if name == "classifier" else [outputs]

    def run_network(self, name: str, inputs: Integers, stall_seed: int) -> list[Integers]:
        words, last = self.simulate(name, inputs)
        signed = self.networks[name].output.signed
        outputs = until_last(words.astype(np.int8) if signed else words, last)
        if name != "classifier":
            return [outputs]
        return [outputs, agreed(until_last(words >> 16, last)), until_last(words >> 8 & 0xFF, last)]

    def _compile(self, name: str) -> None:
        _run_compiler(self.folder / name, "-o", str(self.scratch.resolve() / name))

    def simulate(self, name: str, inputs: Integers) -> tuple[Integers, Integers]:
        """The output words and their TLAST. The caller compares, so the bench expects none."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as scratch:
            write_vectors(inputs, inputs[:0], Path(scratch))
            with contextlib.suppress(tools.ToolFailed):
                tools.run(str(self.scratch / name), folder=Path(scratch))
            words, last = np.fromfile(Path(scratch, "results.txt"), int, sep=" ").reshape(-1, 2).T
        return words, last


class QKeras(Hls4ml):
    front_end = "qkeras"
