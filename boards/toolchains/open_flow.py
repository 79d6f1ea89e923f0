"""Verilog to a bitstream with Yosys and nextpnr."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from meterpress.base import tools
from meterpress.base.options import Summary
from meterpress.boards.board import TOP, Board, DoesNotFit, Toolchain, slower
from meterpress.rtl.contents import Options
from meterpress.rtl.design import CORE_FILE

_SOURCES = f"{CORE_FILE} {TOP}.v"
# Timing must hold at this clock or the board's own, whichever is faster.
LEAST_MHZ = 24
# A placement that falls just short of its clock is tried again with the next seed.
_SEEDS, _RETRY_ABOVE = "1234", 0.88


@dataclass(frozen=True)
class Routed:
    """Resources as (used, available), by nextpnr's names."""

    resources: dict[str, tuple[int, int]]
    mhz: float


@dataclass(frozen=True)
class OpenToolchain(Toolchain):
    """A Yosys script, a nextpnr program with its arguments, and the bitstream packer's command."""

    synthesize: str
    router: str
    route: tuple[str, ...]
    pack: tuple[str, ...]

    def build(self, board: Board, options: Options, hls: Sequence[str], folder: Path) -> Summary:
        goal = max(LEAST_MHZ, board.clock_hz / 1e6)
        with tempfile.TemporaryDirectory() as name:
            work = Path(shutil.copytree(folder, name, dirs_exist_ok=True))
            routed = self.place_and_route(board, _SOURCES, TOP, goal, work, options)
            if routed.mhz < goal:
                raise DoesNotFit(
                    f"the design reaches {routed.mhz:.1f} MHz on {board.name}, short of {goal:g}; "
                    f"try {', or '.join([slower(options), '--rom', *_leaving_out(options)])}"
                )
            tools.run(self.pack[0], *board.pack_options, *self.pack[1:], folder=work)
            for kept in (self.bitstream, "nextpnr.log"):
                shutil.copy(work / kept, folder)
        report: Summary = {"figures": "placed and routed"}
        for key, resource in (("logic_cells", self.logic), ("block_rams", self.memory)):
            report[key], report[f"{key}_available"] = routed.resources[resource]
        return report | {"max_mhz": routed.mhz}

    def measure(self, board: Board, folder: Path) -> dict[str, tuple[int, int]]:
        """The resources that `build` would report, without routing, even if they do not fit."""
        router = self._netlist(board, _SOURCES, TOP, folder)
        try:
            return _resources(tools.run(*router, "--pack-only", folder=folder))
        except tools.ToolFailed as failure:
            return _resources(failure.log)

    def place_and_route(
        self, board: Board, sources: str, top: str, mhz: float, folder: Path, options: Options
    ) -> Routed:
        router = *self._netlist(board, sources, top, folder), "--freq", f"{mhz:g}"
        for seed in _SEEDS:
            try:
                log = tools.run(*router, "--timing-allow-fail", "--seed", seed, folder=folder)
            except tools.ToolFailed as failure:
                _refuse_overfull(board, options, _resources(failure.log))
                raise
            reached = float(re.findall(r"Max frequency for clock.*: ([\d.]+) MHz", log)[-1])
            if not _RETRY_ABOVE * mhz < reached < mhz:
                break
        (folder / "nextpnr.log").write_text(log)
        return Routed(_resources(log), reached)

    def _netlist(self, board: Board, sources: str, top: str, folder: Path) -> tuple[str, ...]:
        """Synthesizes the sources, and returns the command that places and routes the result."""
        script = self.synthesize.format(top=top)
        tools.yosys(f"read_verilog {sources}; {script} -json netlist.json", folder)
        return self.router, *board.device, *self.route, "--json", "netlist.json"


def _resources(log: str) -> dict[str, tuple[int, int]]:
    rows = re.findall(r"^Info:\s+(\w+):\s+(\d+)/\s*(\d+)\s+\d+%", log, re.MULTILINE)
    return {name: (int(used), int(available)) for name, used, available in rows}


def _leaving_out(options: Options) -> list[str]:
    return [] if options.sketch_only or options.exact_only else ["--sketch-only", "--exact-only"]


def _refuse_overfull(board: Board, options: Options, resources: dict[str, tuple[int, int]]) -> None:
    faults = []
    for name, (used, available) in resources.items():
        if used <= available:
            continue
        cures = [slower(options)] if options.cycles or options.lanes > 1 else []
        cures += _leaving_out(options)
        if name == board.toolchain.memory:
            kind = "block RAMs"
            cures = ["training with fewer --weight-bits, --hidden units or --sketch-bytes", *cures]
        else:
            kind = "logic cells"
            cures += [] if options.rom else ["--rom"]
            cures.append("training with fewer --weight-bits")
        faults.append(f"it needs {used} {kind} ({name}) of {available}; try {', or '.join(cures)}")
    if faults:
        raise DoesNotFit(f"the design does not fit {board.name}: {'; and '.join(faults)}")
