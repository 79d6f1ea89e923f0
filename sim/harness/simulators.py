"""Simulators that run the bench on a core's Verilog, behind one interface."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from meterpress.base import tools
from meterpress.rtl.ports import Ports
from meterpress.rtl.verilog import to_rtlil, to_verilog
from meterpress.sim.harness import bench
from meterpress.sim.harness.bench import Bench, Run, Steps
from meterpress.sim.harness.compilers import BENCH_MAIN, compile_cxxrtl, compile_verilator


class Simulator(ABC):
    """Compiled once in `folder`, from the text of a core; `run` may be called from many threads."""

    # Exact frames take hundreds of cycles a reading, so `verify` runs this many.
    exact_readings = 10_000

    def __init__(self, core: str, folder: Path) -> None:
        self.folder, self.ports = folder, Ports.in_verilog(core)
        (folder / "core.v").write_text(core)
        self._compile()

    def run(self, steps: Steps, patience: int, limit: int) -> Run:
        """Stops after `patience` cycles in which nothing moves, or after `limit` in all."""
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            scratch = Path(name)
            steps.astype("<u8").tofile(scratch / "steps")
            self._execute(scratch, patience, min(limit, 2**31 - 1))
            return Run.read(np.fromfile(scratch / "events", "<i4"))

    @abstractmethod
    def _compile(self) -> None: ...

    def _execute(self, scratch: Path, patience: int, limit: int) -> None:
        arguments = "steps", "events", str(patience), str(limit), str(self.folder / "bench.vcd")
        tools.run(str(self.folder / "main"), *arguments, folder=scratch)


class Cxxrtl(Simulator):
    _waveform = False

    def _compile(self) -> None:
        (self.folder / "bench.il").write_text(to_rtlil(Bench(self.ports), bench.NAME))
        reads = "read_verilog core.v; read_rtlil bench.il"
        compile_cxxrtl(reads, bench.NAME, BENCH_MAIN, self.folder, waveform=self._waveform)


class Waveform(Cxxrtl):
    """Slow, and leaves every signal of its last run in bench.vcd."""

    _waveform = True


class Verilator(Simulator):
    """`libraries` are further arguments, such as the cell models that a netlist needs."""

    def __init__(self, core: str, folder: Path, libraries: Sequence[str] = ()) -> None:
        self._libraries = libraries
        super().__init__(core, folder)

    def _compile(self) -> None:
        (self.folder / "bench.v").write_text(to_verilog(Bench(self.ports), bench.NAME))
        compile_verilator(
            ["bench.v", "core.v", *self._libraries], bench.NAME, BENCH_MAIN, self.folder
        )


class Icarus(Simulator):
    exact_readings = 1

    def _compile(self) -> None:
        (self.folder / "bench.v").write_text(to_verilog(Bench(self.ports), bench.NAME))
        shutil.copy(Path(__file__).with_name("bench_main.v"), self.folder)
        # With -g2012, Icarus misses the first evaluation of Yosys's combinational blocks.
        sources = "bench_main.v", "bench.v", "core.v"
        top = "-s", "bench_main", f"-Pbench_main.WORDS={bench.word_count(self.ports)}"
        tools.run("iverilog", "-g2005", *top, "-o", "main", *sources, folder=self.folder)

    def _execute(self, scratch: Path, patience: int, limit: int) -> None:
        arguments = "+steps=steps", "+events=events", f"+patience={patience}", f"+limit={limit}"
        tools.run("vvp", "-n", str(self.folder / "main"), *arguments, folder=scratch)


SIMULATORS: dict[str, type[Simulator]] = {
    "cxxrtl": Cxxrtl,
    "verilator": Verilator,
    "icarus": Icarus,
}
