"""Finds which of a compiler's helpers the generated C calls, and writes hls/c/helpers.csv.

    python tests/compiler_helpers.py [PART ...]

It takes minutes, and needs Debian's gcc-arm-none-eabi, gcc-riscv64-unknown-elf, gcc-avr and clang.
"""

import csv
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from firmware import broad_model, every_operation
from support import exact_only_model, random_model, sectioned_model

from meterpress.base import tools
from meterpress.base.grid import Grid
from meterpress.hls.c.folder import PACKET_PARTS, usual_files, write_files
from meterpress.hls.c.helpers import LEVELS, TABLE
from meterpress.hls.c.sources import EXACT_FILES, WINDOW_FILES

ARM_GCC, RISCV_GCC = "arm-none-eabi-gcc -mthumb", "riscv64-unknown-elf-gcc -mabi=ilp32"
BUILDS = {
    ("Cortex-M0+", "GCC"): f"{ARM_GCC} -mcpu=cortex-m0plus -ffreestanding",
    ("Cortex-M0+ hosted", "GCC"): f"{ARM_GCC} -mcpu=cortex-m0plus",
    ("Cortex-M0+", "Clang"): "clang --target=arm-none-eabi -mcpu=cortex-m0plus -ffreestanding",
    ("Cortex-M4", "GCC"): f"{ARM_GCC} -mcpu=cortex-m4 -ffreestanding",
    ("Cortex-M4 hosted", "GCC"): f"{ARM_GCC} -mcpu=cortex-m4",
    ("Cortex-M4", "Clang"): "clang --target=arm-none-eabi -mcpu=cortex-m4 -ffreestanding",
    ("RV32I", "GCC"): f"{RISCV_GCC} -march=rv32i -ffreestanding",
    ("RV32IMC", "GCC"): f"{RISCV_GCC} -march=rv32imc -ffreestanding",
    ("AVR", "GCC"): "avr-gcc -mmcu=atmega2560 -ffreestanding",
    ("MSP430", "Clang"): "clang --target=msp430 -ffreestanding",
}


def large_model():
    return replace(exact_only_model(preset="large"), grid=Grid(900_000_000, 96, 0.001))


def odd_model():
    return broad_model(every_operation(0, 19, rounds=1), 19, bound=20)


def prelu_model():
    return random_model(96, hidden=(7,), activation="prelu", weight_bits=5)


def banded_model():
    return sectioned_model(banded=True, signed=True)


# Each part's header and sources, and models that between them use all of its code.
PARTS = {
    "window": ("meterpress.h", WINDOW_FILES, [exact_only_model, odd_model]),
    "sketch": ("meterpress.h", WINDOW_FILES, [prelu_model, banded_model]),
    "exact": ("meterpress_exact.h", EXACT_FILES, [odd_model, large_model]),
    **{part: (*files, [large_model]) for part, files in PACKET_PARTS.items()},
}


def helpers_called(command, sources, folder, levels=LEVELS):
    """The symbols that the objects use, and that none of the generated files defines."""
    objects, used = [Path(name).with_suffix(".o").name for name in sources], set()
    for level in levels:
        tools.run(*command.split(), "-std=c99", level, "-c", *sources, folder=folder)
        used |= set(tools.run("arm-none-eabi-nm", "-uj", *objects, folder=folder).split())
    return {name for name in used if not name.startswith("meterpress_")}


def measured(part):
    _, sources, models = PARTS[part]
    found = {build: set() for build in BUILDS}
    for make in models:
        with tempfile.TemporaryDirectory() as name:
            write_files(usual_files(make()), Path(name))
            for build, command in BUILDS.items():
                found[build] |= helpers_called(command, sources, Path(name))
    for (processor, compiler), command in BUILDS.items():
        version = tools.run(command.split()[0], "-dumpversion", folder=Path()).split(".")[0].strip()
        yield [
            part,
            processor,
            f"{compiler} {version}",
            " ".join(sorted(found[processor, compiler])),
        ]


if __name__ == "__main__":
    parts = sys.argv[1:] or PARTS
    rows = [row for part in parts for row in measured(part)]
    with TABLE.open() as table:
        kept = [row for row in csv.reader(table) if row[0] not in parts]
    with TABLE.open("w") as table:
        csv.writer(table, lineterminator="\n").writerows(kept + rows)
