"""Sketch error beside PCA and plain quantization, through the command line."""

from pathlib import Path

from benchmarks.harness import Workspace, command, print_table
from meterpress.evals.peers.sketches import SketchPeers
from meterpress.flows.data.loading import read_windows
from meterpress.flows.train.scoring import relative_rmse
from meterpress.quant.storage import load_meter_model

SIZES = (11, 16, 32)


def report(space: Workspace) -> None:
    def runs() -> list[tuple[str, list[object]]]:
        sized: list[tuple[str, list[object]]] = [
            ("default", ["--sketch-bytes", size]) for size in SIZES
        ]
        labelled = [("default, fine-tuned on labels", space.label_options())] * bool(space.labels)
        return [*sized, *labelled, ("paper", ["--recipe", "paper"])]

    print_table("RMSE as a share of each window's range", (_row(space, *run) for run in runs()))


def _row(space: Workspace, recipe: str, options: list[object]) -> dict[str, object]:
    path = space.folder / "sketch.safetensors"
    _, seconds = command("train", space.train, "-o", path, *options)
    model = load_meter_model(path)
    train, test, restored = (
        read_windows(data, model.grid)
        for data in (space.train, space.test, _round_trip(space, path))
    )
    peers = SketchPeers(train).errors(test, model.framing)
    errors = {
        "meterpress": relative_rmse(test, restored.counts),
        "PCA": peers["pca"],
        "Plain": peers["plain"],
    }
    return {
        "Recipe": recipe,
        "Bytes": model.framing.size,
        **{name: f"{error:.4f}" for name, error in errors.items()},
        "Training, s": round(seconds),
    }


def _round_trip(space: Workspace, model: Path) -> Path:
    archive, table = space.folder / "archive.parquet", space.folder / "restored.parquet"
    command("compress", space.test, "--model", model, "--sketch", "--overwrite", "-o", archive)
    command("decompress", archive, "-o", table)
    return table
