"""A Zynq-7020 project: Yosys counts its resources, and Vivado makes its bitstream."""

import json
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from meterpress.base import tools
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary
from meterpress.boards.board import TOP, Board, DoesNotFit, Toolchain, slower
from meterpress.boards.bus import axi_top
from meterpress.hls.xilinx import TclTemplate
from meterpress.rtl.contents import Options
from meterpress.rtl.design import CORE_FILE
from meterpress.rtl.hls_networks import black_boxes

VITIS = ("vitis-run", "--mode", "hls", "--tcl", "build_prj.tcl")
BITSTREAM = "meterpress.bit"
SOURCES = (CORE_FILE, f"{axi_top.NAME}.v", f"{TOP}.v")
AVAILABLE = {"luts": 53_200, "flip_flops": 106_400, "dsps": 220, "block_rams_18k": 280}

_SYNC_WORD = bytes.fromhex("aa995566")
# How much of which resource each of Yosys's cells takes. Memories in LUTs count as those LUTs.
_CELLS = {
    **{f"LUT{inputs}": ("luts", 1) for inputs in range(1, 7)},
    **dict.fromkeys(("INV", "LUT6_2", "SRL16E", "SRLC32E", "RAM32X1S", "RAM64X1S"), ("luts", 1)),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), ("luts", 2)),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), ("luts", 4)),
    **dict.fromkeys(("FDRE", "FDSE", "FDCE", "FDPE"), ("flip_flops", 1)),
    "DSP48E1": ("dsps", 1),
    "RAMB18E1": ("block_rams_18k", 1),
    "RAMB36E1": ("block_rams_18k", 2),
}


class VivadoMissing(MeterpressError):
    """The project is written, but not its bitstream. `result` holds its resources."""

    def __init__(self, folder: Path, result: Summary, hls: Sequence[str]) -> None:
        where, vivado = shlex.quote(str(folder)), "vivado -mode batch -source build.tcl"
        if hls:
            vitis = "".join(f"  (cd {each} && {' '.join(VITIS)})\n" for each in hls)
            advice = f"Vitis and Vivado are not both on the PATH.\n  cd {where}\n{vitis}  {vivado}"
        else:
            advice = (
                f"Vivado is not on the PATH.\n  With Vivado:     cd {where} && {vivado}\n"
                f"  With open tools: cd {where} && pip install apio && apio build && "
                f"cp _build/default/hardware.bit {BITSTREAM}"
            )
        super().__init__(f"the project in {folder} is ready, but has no .bit: {advice}")
        self.result = result


class Vivado(Toolchain):
    takes_hls = takes_dsps = True

    def build(self, board: Board, options: Options, hls: Sequence[str], folder: Path) -> Summary:
        """Without `options.dsps` it counts multipliers as LUTs, which is how apio builds them."""
        mhz = board.clock_hz / 1e6
        values = {"part": board.device[0], "mhz": f"{mhz:g}", "period": f"{1000 / mhz:.3f}"}
        for template in Path(__file__).with_name("templates").iterdir():
            if not (hls and template.name == "apio.ini"):
                text = TclTemplate(template.read_text()).safe_substitute(values, hls=" ".join(hls))
                (folder / template.name).write_text(text)
        with tempfile.TemporaryDirectory() as name:
            for source in SOURCES:
                shutil.copy(folder / source, name)
            Path(name, "boxes.v").write_text(black_boxes(hls))
            script = f"read_verilog boxes.v {' '.join(SOURCES)}"
            used = resources(script, TOP, Path(name), dsps=options.dsps)
        if over := [f"{used[n]} {n} of {most}" for n, most in AVAILABLE.items() if used[n] > most]:
            raise DoesNotFit(
                f"the design does not fit {board.name}: it needs {' and '.join(over)}; try "
                f"{slower(options)}, or training with fewer --weight-bits or --hidden units"
            )
        report: Summary = {"figures": "synthesized by Yosys"}
        if hls:
            report["figures"] += ", without the hls4ml networks"
            report["vitis_hls"] = "not run"
        for resource, most in AVAILABLE.items():
            report |= {resource: used[resource], f"{resource}_available": most}
        return report

    def finish(self, report: Summary, hls: Sequence[str], folder: Path) -> Summary:
        if tools.find("vivado") is None or (hls and tools.find(VITIS[0]) is None):
            raise VivadoMissing(folder, report, hls)
        for network in hls:
            tools.run(*VITIS, folder=folder / network)
        run_vivado(folder)
        return report | {"vitis_hls": "run"} if hls else report


VIVADO = Vivado(
    bitstream=BITSTREAM,
    constraints="pins.xdc",
    pin=lambda name, site: (
        f"set_property PACKAGE_PIN {site} [get_ports {{{name}}}]\n"
        f"set_property IOSTANDARD LVCMOS33 [get_ports {{{name}}}]"
    ),
    logic="luts",
    memory="block_rams_18k",
)


def resources(script: str, top: str, folder: Path, *, dsps: bool = False) -> dict[str, int]:
    """The resources of the design that the Yosys `script` reads."""
    synthesis = f"synth_xilinx -flatten {'' if dsps else '-nodsp'} -top {top}"
    tools.yosys(f"{script}; {synthesis}; check -assert; tee -o stat.json stat -json", folder)
    cells = json.loads((folder / "stat.json").read_text())["design"]["num_cells_by_type"]
    used = dict.fromkeys(AVAILABLE, 0)
    for cell, (resource, amount) in _CELLS.items():
        used[resource] += amount * cells.get(cell, 0)
    return used


def is_bitstream(path: Path) -> bool:
    return path.is_file() and _SYNC_WORD in path.read_bytes()[:1024]


def run_vivado(folder: Path) -> None:
    bitstream = folder / BITSTREAM
    try:
        tools.run("vivado", "-mode", "batch", "-nojournal", "-source", "build.tcl", folder=folder)
        if not is_bitstream(bitstream):
            raise MeterpressError(f"Vivado wrote no bitstream; see {folder / 'vivado.log'}")
    except BaseException:
        bitstream.unlink(missing_ok=True)
        raise
