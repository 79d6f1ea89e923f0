"""Compiles a design and a C++ test bench into the program `main` in a folder."""

import os
from pathlib import Path

from meterpress.base import tools

BENCH_MAIN = Path(__file__).with_name("bench_main.cc")
STREAM_MAIN = Path(__file__).with_name("stream_main.cc")


def compile_cxxrtl(
    reads: str, top: str, main: Path, folder: Path, *, waveform: bool = False
) -> None:
    """`reads` is the Yosys script that loads the design."""
    write = "write_cxxrtl" if waveform else "opt_expr -keepdc; opt_clean -purge; write_cxxrtl -g0"
    prepare = f"hierarchy -check -top {top}; proc -norom; flatten -noscopeinfo"
    tools.yosys(f"{reads}; {prepare}; {write} design.cc", folder)
    runtime = tools.yosys_share() / "include/backends/cxxrtl/runtime"
    flags = ["-O0", "-DWAVEFORM"] if waveform else ["-O3"]
    flags += ["-std=c++17", "-DCXXRTL_NDEBUG", "-I.", f"-I{runtime}"]
    tools.run("c++", *flags, str(main), "-o", "main", folder=folder)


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
