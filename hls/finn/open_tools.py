"""Copies of FINN's sources that open tools accept. None of the changes alters behaviour."""

import re
import shutil
from pathlib import Path

from meterpress.base import tools
from meterpress.rtl.design import design_file

SOURCE_LIST = "sources.txt"

_CHANGES = {
    # Verilator takes no constant function inside a generate block, so it moves above it.
    "add_multi.sv": (
        r"(?s)(\tuwire \[SUM_WIDTH-1:0\]  sum0;.*?)(\t\ttypedef .*?endfunction[^\n]*\n)",
        r"\2\1",
    ),
    # Yosys takes no non-blocking assignment in an initial block, no slice that is out of range
    # even in a branch that is never taken, and no directive between modules.
    "mvu.sv": (r"\bDirty <= 0;", "Dirty = 0;"),
    "thresholding.sv": (r"p\.ptr\[M-1:SN\+1\]", "(p.ptr[M-1:0] >> SN+1)"),
    "vpc.sv": (r"`default_nettype \w+", ""),
}


def yosys_script(rtl: Path, top: str, scratch: Path) -> str:
    """Reads the design in `scratch`, with its DSP48E1 and LUT6_2 instances left whole."""
    for table in rtl.glob("*.dat"):
        shutil.copy(table, scratch)
    cells = (tools.yosys_share() / "xilinx/cells_sim.v").read_text()
    boxes = "".join(_black_box(name, cells) for name in ("DSP48E1", "LUT6_2"))
    (scratch / "cells.v").write_text(boxes)
    options = "-j 1 --ignore-assertions --ignore-timing --allow-use-before-declare"
    return f"read_slang {options} --top {top} cells.v {' '.join(copy_sources(rtl, scratch))}"


def _black_box(name: str, cells: str) -> str:
    [(ports, body)] = re.findall(rf"(?s)(module {name}\b.*?\);\n)(.*?)endmodule", cells)
    parameters = "".join(re.findall(r"(?m)^\s*parameter .*\n", body))
    return f"(* blackbox *) {ports}{parameters}endmodule\n"


def copy_sources(rtl: Path, scratch: Path) -> list[str]:
    """Their names, in the order in which tools must read them."""
    names = design_file(rtl, SOURCE_LIST).read_text().split()
    for name in names:
        text = design_file(rtl, name).read_text(encoding="utf-8")
        text = re.sub(*_CHANGES[name], text) if name in _CHANGES else text
        (scratch / Path(name).name).write_text(text, encoding="utf-8")
    return names
