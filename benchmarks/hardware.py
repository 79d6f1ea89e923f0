"""The default design on each board, and how fast it verifies."""

import json
import subprocess
import time

from benchmarks.harness import Workspace, command, print_table
from meterpress.flows.hardware.bitstreams import REPORT

BUILDS = (
    ("icebreaker", ""),
    ("icebreaker", "--sketch-only --lanes 4"),
    ("icebreaker", "--sketch-only --rom --lanes 1"),
    ("icebreaker", "--exact-only"),
    ("ulx3s", ""),
    ("tangnano9k", ""),
    ("pynq", "--lanes 4"),
    ("ulx3s", "--cycles 120"),
)


def report(space: Workspace) -> None:
    print_table("The default design", (_build(space, *build) for build in BUILDS))
    runs = [
        "--exact-frames 1000",
        "--exact-only --exact-frames 1000",
        "--cycles 120 --exact-frames 1000",
        "--sketch-only",
        "--sketch-only --lanes 16 --rom",
        "--target brevitas",
        "--target qonnx",
    ]
    print_table("`verify` on the test set", (_verify(space, options) for options in runs))


def _build(space: Workspace, board: str, options: str) -> dict[str, object]:
    model, folder = space.default_model, space.folder / board
    (folder / REPORT).unlink(missing_ok=True)
    started = time.perf_counter()
    try:
        command("bitstream", model, "--board", board, "-o", folder, *options.split())
    except subprocess.CalledProcessError:
        # Without Vivado the PYNQ's build stops after its report.
        if board != "pynq":
            raise
    seconds = time.perf_counter() - started
    report = json.loads((folder / REPORT).read_text())

    def share(*names: str) -> str:
        name = next(filter(report.__contains__, names))
        return f"{report[name]:,} of {report[f'{name}_available']:,}"

    return {
        "Board": f"`{board} {options}`".replace(" `", "`"),
        "Figures": report["figures"],
        "Logic cells or LUTs": share("logic_cells", "luts"),
        "Block RAMs": share("block_rams", "block_rams_18k"),
        "Fastest clock, MHz": report.get("max_mhz", ""),
        "Build, s": round(seconds),
    }


def _verify(space: Workspace, options: str) -> dict[str, object]:
    result, seconds = command("verify", space.default_model, "--data", space.test, *options.split())
    return {
        "Options": f"`{options}`",
        "Frames, all equal": f"{result['frames']:,}",
        "Cycles a frame": result.get("cycles_a_frame", ""),
        "Exact frames": result["exact_frames"],
        "Cycles an exact reading": result.get("cycles_an_exact_reading", ""),
        "Frames a second": f"{result['frames_a_second']:,}",
        "Whole command, s": round(seconds),
    }
