"""Every back end on real windows, and the C code's cost on a Cortex-M4."""

from dataclasses import replace

import polars as pl

from benchmarks.harness import Workspace, command, print_table
from meterpress.flows.hardware.verification import verify
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model

TARGETS = ("c", "hls4ml", "qkeras", "finn")


def report(space: Workspace) -> None:
    default = load_meter_model(space.default_model)
    models = {
        "Reference encoder": space.reference_model(8),
        "Default, sketch only": replace(default, classifier=None),
        "Default, with its classifier": default,
    }
    print_table("C on an emulated Cortex-M4", (_cost(*each) for each in models.items()))

    # Verifying is about arithmetic, so windows that were trained on serve as well.
    test = pl.read_parquet(space.test)
    more = pl.read_parquet(space.train).sort("meter", "time").head(len(test))
    pl.concat([test, more]).write_parquet(data := space.folder / "verified.parquet")
    rows = []
    for target in TARGETS:
        result, seconds = command("verify", space.default_model, "--target", target, "--data", data)
        rows.append(
            {
                "Target": f"`{target}`",
                "Frames, all equal": f"{result['frames']:,}",
                "Frames a second": f"{result['frames_a_second']:,}",
                "Whole command, s": f"{seconds:.0f}",
            }
        )
    print_table("Verifying the other back ends", rows)


def _cost(name: str, model: Model) -> dict[str, object]:
    figures = verify(model, target="c", simulator="cortex-m4")
    both = figures["cortex_m4"] | {
        f"exact {key}": n for key, n in figures["cortex_m4_exact"].items()
    }
    return {"Model": name} | {key.replace("_", " "): f"{n:,}" for key, n in both.items()}
