"""Compiles a design and a C++ test bench into the program `main` in a folder."""

import os
import re
from itertools import batched
from pathlib import Path

from meterpress.base import tools

BENCH_MAIN = Path(__file__).with_name("bench_main.cc")
STREAM_MAIN = Path(__file__).with_name("stream_main.cc")

# CXXRTL writes a design as three functions, and forces its library into them. A compiler's time
# grows with the square of their length, so beyond this many bytes they are cut into short ones.
_LARGEST_INLINED = 1_500_000
_STATEMENTS_A_FUNCTION = 50
# Where each starts and ends, and what starts each of its statements.
_LONG_FUNCTIONS = (
    ("::eval(performer *performer) {", "\treturn converged;", r"\t// (?:cell|connection)"),
    ("::reset() {", "\n}\n", r"\t(?:p_|i_|static)"),
    ("commit(ObserverT &observer) {", "\t\treturn changed;", r"\t\tif"),
)
_WITHOUT_INLINING = (
    "-O2",
    "-fno-exceptions",
    "-U_FORTIFY_SOURCE",
    "-D__always_inline__=__unused__",
)


def compile_cxxrtl(
    reads: str, top: str, main: Path, folder: Path, *, waveform: bool = False
) -> None:
    """`reads` is the Yosys script that loads the design."""
    write = "write_cxxrtl" if waveform else "opt_expr -keepdc; opt_clean -purge; write_cxxrtl -g0"
    prepare = f"hierarchy -check -top {top}; proc -norom; flatten -noscopeinfo"
    tools.yosys(f"{reads}; {prepare}; {write} design.cc", folder)
    runtime = tools.yosys_share() / "include/backends/cxxrtl/runtime"
    flags = ["-O0", "-DWAVEFORM"] if waveform else ["-O3"]
    if (source := folder / "design.cc").stat().st_size > _LARGEST_INLINED:
        source.write_text(_in_short_functions(source.read_text()))
        flags += _WITHOUT_INLINING
    flags += ["-std=c++17", "-DCXXRTL_NDEBUG", "-I.", f"-I{runtime}"]
    tools.run("c++", *flags, str(main), "-o", "main", folder=folder)


def _in_short_functions(source: str) -> str:
    for start, end, statement in _LONG_FUNCTIONS:
        first = source.index(start)
        last = source.index(end, first)
        opening, *statements = re.split(rf"(?m)^(?={statement})", source[first:last])
        pieces = batched(statements, _STATEMENTS_A_FUNCTION, strict=False)
        calls = (f"[&]() __attribute__((noinline)) {{\n{''.join(each)}}}();\n" for each in pieces)
        source = "".join([source[:first], opening, *calls, source[last:]])
    return source


def compile_verilator(
    sources: list[str], top: str, main: Path, folder: Path, verilator: str = "verilator"
) -> None:
    # Verilator's makefile cannot name a file whose path has a space.
    (folder / main.name).write_bytes(main.read_bytes())
    tools.run(
        verilator,
        *("--cc", "--exe", "--build", "-j", str(os.cpu_count()), "--prefix", "Vtop"),
        *("--top-module", top, "-O3", "--no-timing", "-Wno-fatal", "-Wno-lint", "-Wno-style"),
        # conda-forge's build names compilers that are on the PATH only in an active environment.
        *("-MAKEFLAGS", "OPT_FAST=-O2 CXX=c++ LINK=c++ AR=ar"),
        *("-CFLAGS", "-DVERILATED", "-o", "../main"),
        *sources,
        main.name,
        folder=folder,
    )
