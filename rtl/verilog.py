"""Amaranth components to Verilog modules with plainly named ports, and back as instances."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import Any

from amaranth import ClockDomain, ClockSignal, Instance, Module, ResetSignal, Signal, Value
from amaranth.back import rtlil
from amaranth.lib import data, wiring

from meterpress.base.tools import yosys

_WORDS_PER_BLOCK = 32


def flat_ports(component: Any) -> Iterator[tuple[str, bool, Value]]:
    """Each port's name, whether it is an input, and its value. A payload's fields are ports."""
    for path, member, value in component.signature.flatten(component):
        is_input = member.flow == wiring.In
        if isinstance(value, data.View):
            for field, _ in value.shape():
                yield "_".join([*path[:-1], field]), is_input, Value.cast(value[field])
        else:
            yield "_".join(path), is_input, value


def to_rtlil(component: Any, name: str, *, reset: bool = True) -> str:
    m = Module()
    m.domains.sync = sync = ClockDomain(reset_less=not reset)
    m.submodules.body = component
    ports = [sync.clk, sync.rst] if reset else [sync.clk]
    for port, is_input, value in flat_ports(component):
        ports.append(pin := Signal(len(value), name=port))
        m.d.comb += value.eq(pin) if is_input else pin.eq(value)
    text = rtlil.convert(m, name=name, ports=ports, emit_src=False)
    # Amaranth calls an array's element `x[0]`. Yosys 0.72's ABC9 takes that for a bit of `x`, and
    # can stop with an assertion.
    text = re.sub(r"\\\S+", lambda name: re.sub(r"\[(\d+)\]", r".\1", name[0]), text)
    # Amaranth joins module names with dots, which Verilog would have to escape.
    return re.sub(rf"\\{name}(\.\w+)+", lambda dotted: dotted[0].replace(".", "_"), text)


def to_verilog(component: Any, name: str, comment: str = "", *, reset: bool = True) -> str:
    """One Verilog-2005 module, clocked by `clk` and reset synchronously by a high `rst`.

    Without `reset` it has no such port, and starts from its registers' initial values.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "design.il").write_text(to_rtlil(component, name, reset=reset))
        shutil.copy(Path(__file__).with_name("equal_widths.v"), folder)
        yosys(
            "read_rtlil design.il; proc -nomux -norom; techmap -map equal_widths.v; "
            "memory_collect; write_verilog design.v",
            folder,
        )
        text = (folder / "design.v").read_text()
    heading = "".join(f"// {line}".rstrip() + "\n" for line in comment.splitlines())
    return heading + _split_initial_blocks(_tidy_for_lint(text))


def _split_initial_blocks(verilog: str) -> str:
    """Yosys reads a memory's contents in a time that grows with the square of a block's length."""

    def split(block: re.Match[str]) -> str:
        parts = batched(block[1].splitlines(keepends=True), _WORDS_PER_BLOCK, strict=False)
        return "".join(f"  initial begin\n{''.join(part)}  end\n" for part in parts)

    return re.sub(r"  initial begin\n((?:    .*;\n)+)  end\n", split, verilog)


def _tidy_for_lint(verilog: str) -> str:
    """Give each case statement a default, and drop the unused wires that have no bits."""
    lines, has_default = [], []
    for line in verilog.splitlines(keepends=True):
        word = line.strip()
        if word.startswith("wire [-1:0]"):
            continue
        if word.startswith("casez"):
            has_default.append(False)
        elif word.startswith("default:"):
            has_default[-1] = True
        elif word == "endcase" and not has_default.pop():
            lines.append(line.replace("endcase", "  default: ;"))
        lines.append(line)
    return "".join(lines)


class External(wiring.Component):
    """An instance of a module that `to_verilog` wrote, with the ports of its component."""

    def __init__(self, signature: wiring.Signature, name: str, reset: Any = 0) -> None:
        self._name, self._reset = name, reset
        super().__init__(signature)

    def elaborate(self, platform: Any) -> Instance:
        pins = [
            ("i" if is_input else "o", name, value) for name, is_input, value in flat_ports(self)
        ]
        return Instance(
            self._name,
            *pins,
            i_clk=ClockSignal(),
            i_rst=ResetSignal(allow_reset_less=True) | self._reset,
        )
