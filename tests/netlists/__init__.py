"""Simulates a synthesized ECP5 or Gowin netlist under Icarus.

Yosys has models of these families' logic cells, but only black boxes for their block RAMs. So each
block RAM in a netlist is replaced by block_ram.v, according to its parameters and pins.
"""

import re
from pathlib import Path

from meterpress.base import tools
from meterpress.boards.toolchains.families import ECP5, GOWIN

_LIBRARIES = {
    ECP5: ("lattice/common_sim.vh", "lattice/ccu2c_sim.vh"),
    GOWIN: ("gowin/cells_sim.v",),
}
# Verilog-2005 has no $error outside a process, and Icarus 11 crashes on many an ALU's `always @*`.
_FOR_ICARUS = {
    r"\$error\(.*\);": "",
    r"always @\*(?= begin\s+case \(ALU_MODE)": "wire [2:0] pins = {I0, I1, I3}; always @(pins)",
}
_BLOCK_RAM = re.compile(
    r"^  (DP16KD|SP|SPX9|DPB|DPX9B|SDPB|SDPX9B) #\(\n(.*?)\n  \) (\S+) +\(\n(.*?)\n  \);",
    re.MULTILINE | re.DOTALL,
)
_ECP5_MODES = '"NORMAL"', '"WRITETHROUGH"', '"READBEFOREWRITE"'
# What block_ram.v leaves out must be off: output registers, chip selects and inverted clocks.
_UNUSED = {
    r"REGMODE_.": '"NOREG"',
    r"CSDECODE_.": '"0b000"',
    r"CLK.MUX": '"CLK."',
    r"READ_MODE.?|BLK_SEL.*|CS[AB]\d": r"\d'h0",
}


def synthesize(toolchain, folder, prefix):
    """The wrapped core's netlist, from the script that the family's boards use."""
    top = f"{prefix}_axis"
    script = f"read_verilog {prefix}_core.v {top}.v; {toolchain.synthesize.format(top=top)}"
    tools.yosys(f"{script}; splitnets; opt_clean -purge; write_verilog -noattr netlist.v", folder)
    return (folder / "netlist.v").read_text()


def run_bench(toolchain, netlist, folder, prefix):
    """Runs the folder's test bench on the netlist. Returns what it printed, unless it fails."""
    (folder / "gates.v").write_text(_BLOCK_RAM.sub(_replacement, netlist))
    paths = (tools.yosys_share() / name for name in _LIBRARIES[toolchain])
    cells = "".join(path.read_text() for path in (*paths, Path(__file__).with_name("block_ram.v")))
    for pattern, replacement in _FOR_ICARUS.items():
        cells = re.sub(pattern, replacement, cells)
    (folder / "cells.v").write_text(cells)
    options = "-g2005", "-DNO_INCLUDES", "-s", f"{prefix}_tb", "-o", "gates"
    sources = f"{prefix}_tb.v", "gates.v", "cells.v"
    tools.run("iverilog", *options, *sources, folder=folder)
    return tools.run("vvp", "gates", folder=folder)


def with_a_bit_flipped(netlist, memory, bit):
    """In the initial contents of the first block RAM that holds `memory`."""
    instance = next(each for each in _BLOCK_RAM.finditer(netlist) if memory in each[3])
    row = re.compile(r"\.INIT(?:VAL|_RAM)_00\(\d+'h(\w+)").search(netlist, *instance.span())
    return f"{netlist[: row.start(1)]}{int(row[1], 16) ^ 1 << bit:x}{netlist[row.end(1) :]}"


def _replacement(instance):
    kind, parameters, name, pins = instance.groups()
    cell = dict(re.findall(r"^ +\.(\w+)\((.*)\),?$", f"{parameters}\n{pins}", re.MULTILINE))
    for pattern, off in _UNUSED.items():
        assert all(re.fullmatch(off, cell[key]) for key in cell if re.fullmatch(pattern, key))
    settings, ports = _ecp5(cell) if kind == "DP16KD" else _gowin(kind, cell)
    settings, ports = (
        ", ".join(f".{key}({value})" for key, value in each.items()) for each in (settings, ports)
    )
    return f"  block_ram #({settings}) {name} ({ports});"


def _number(literal):
    base, digits = re.fullmatch(r"\d+'s?([bdh])(\w+)", literal).groups()
    return int(digits, {"b": 2, "d": 10, "h": 16}[base])


def _joined(words, bits):
    """Long literals overflow Icarus's scanner, so this is a concatenation."""
    return "{" + ", ".join(f"{bits}'h{word:x}" for word in reversed(words)) + "}"


def _ecp5(cell):
    def bus(stem, width):
        return "{" + ", ".join(cell[f"{stem}{bit}"] for bit in reversed(range(width))) + "}"

    # A row has 16 words of 18 bits, each in a field of 20.
    rows = [_number(cell[f"INITVAL_{row:02X}"]) for row in range(64)]
    rows = [sum((row >> 20 * at & 0x3FFFF) << 18 * at for at in range(16)) for row in rows]
    assert cell["CLKA"] == cell["CLKB"] or "1'h0" in (cell["CEA"], cell["CEB"])
    clock = cell["CLKB" if cell["CEA"] == "1'h0" else "CLKA"]
    settings, ports = {"INIT": _joined(rows, 288)}, {"clk": clock}
    for side in "AB":
        settings[f"WIDTH_{side}"] = cell[f"DATA_WIDTH_{side}"]
        settings[f"MODE_{side}"] = _ECP5_MODES.index(cell.get(f"WRITEMODE_{side}", '"NORMAL"'))
        pins = {"enable": cell[f"CE{side}"], "write": cell[f"WE{side}"]}
        pins |= {"reset": cell[f"RST{side}"], "address": bus(f"AD{side}", 14)}
        pins |= {"in": bus(f"DI{side}", 18), "out": bus(f"DO{side}", 18)}
        ports |= {f"{name}_{side.lower()}": value for name, value in pins.items()}
    # At 36 bits A only writes and B only reads, each through the data pins of both.
    if _number(settings["WIDTH_A"]) == 36:
        ports["in_a"] = f"{{{ports['in_b']}, {ports['in_a']}}}"
    if _number(settings["WIDTH_B"]) == 36:
        ports["out_b"] = f"{{{ports['out_b']}, {ports.pop('out_a')}}}"
    return settings, ports


def _gowin(kind, cell):
    byte = 9 if "X9" in kind else 8
    rows = [_number(cell[f"INIT_RAM_{row:02X}"]) for row in range(64)]
    settings = {"BYTE": byte, "INIT": _joined(rows, 32 * byte)}
    names = "enable", "write", "reset", "address", "in", "out"
    if kind.startswith("SP"):
        settings |= {"WIDTH_A": cell["BIT_WIDTH"], "MODE_A": cell["WRITE_MODE"]}
        sides = ("CE", "WRE", "RESET", "AD", "DI", "DO"), ("1'b0",)
    elif kind.startswith("SDP"):
        settings |= {"WIDTH_A": cell["BIT_WIDTH_0"], "WIDTH_B": cell["BIT_WIDTH_1"]}
        sides = ("CEA", "1'b1", "RESETA", "ADA", "DI"), ("CEB", "1'b0", "RESETB", "ADB", "0", "DO")
    else:
        for number, side in enumerate("AB"):
            settings[f"WIDTH_{side}"] = cell[f"BIT_WIDTH_{number}"]
            settings[f"MODE_{side}"] = cell[f"WRITE_MODE{number}"]
        sides = [[pin + side for pin in ("CE", "WRE", "RESET", "AD", "DI", "DO")] for side in "AB"]
    for side in ("", "A", "B"):
        if f"CE{side}" in cell:
            cell[f"CE{side}"] += f" && {cell[f'BLKSEL{side}']} == 0"
    [clock] = {cell[pin] for pin in ("CLK", "CLKA", "CLKB") if pin in cell}
    ports = {"clk": clock}
    for side, pins in zip("ab", sides, strict=True):
        named = zip(names, pins, strict=False)
        ports |= {f"{name}_{side}": pin if pin[0].isdigit() else cell[pin] for name, pin in named}
    return settings, ports
