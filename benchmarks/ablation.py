"""The published ablation, on a folder's readings.parquet."""

from benchmarks.harness import Workspace, print_table
from meterpress.evals.papers.ablation import ablation
from meterpress.flows.data.loading import read_table
from meterpress.readings.gridding import float_grid, to_float_windows


def report(space: Workspace) -> None:
    if not (path := space.data / "hidden.parquet").exists():
        return
    table = read_table(path.with_name("readings.parquet"))
    days = to_float_windows(table, float_grid(table))
    print_table(
        "Macro F1, and seconds to train and score",
        (
            {"Labels": by, "Recipe": recipe, "Lost": f"{lost:.0%}"}
            | {
                name: f"{f1:.3f} ({seconds:.0f})"
                for name, f1, seconds in ablation(days, by, recipe, lost)
            }
            for by in ("value", "shape")
            for recipe, lost in (("paper", 0.2), ("default", 0.2), ("default", 0))
        ),
    )
