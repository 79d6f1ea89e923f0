"""The `train` job: readings and labels to a model, scored on meters that it did not see."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meterpress.flows.scoring import score
from meterpress.flows.settings import Settings
from meterpress.quant.model import TAG_BITS, Model
from meterpress.quant.softmax import MOST_CLASSES
from meterpress.quant.storage import load_model, model_hash, save_model
from meterpress.readings.columns import Source
from meterpress.readings.errors import MeterpressError, some
from meterpress.readings.gridding import infer_grid, to_windows
from meterpress.readings.labels import UNLABELLED, read_labels
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.table import read_table
from meterpress.readings.windows import Windows

_FEWEST_METERS = 5


def train(
    data: Source,
    output: PathLike | None = None,
    *,
    labels: Source | None = None,
    label: str | None = None,
    window: int | None = None,
    resolution: float | None = None,
    like: Model | PathLike | None = None,
    timezone: str | None = None,
    round: bool = False,
    **settings: Any,
) -> Model:
    """Train a model, and save it if `output` is given. `settings` are the fields of `Settings`.

    With `like`, the model takes that one's shape, so that it loads into the same hardware.
    """
    if (labels is None) != (label is None):
        raise MeterpressError("--labels names the file and --label its column; give both")
    check_output(output, data, labels, like)
    pattern = None if like is None else load_model(like)
    if pattern is not None:
        settings = _shape_of(pattern) | settings
        window, resolution = window or pattern.grid.length, resolution or pattern.grid.resolution
    chosen = Settings(**settings)
    table = read_table(data, timezone)
    windows = to_windows(table, infer_grid(table, window, resolution), round_values=round)
    classes: list[str] = []
    codes = np.full(len(windows), UNLABELLED)
    if labels is not None and label is not None:
        classes, codes = read_labels(labels, label, windows.keys)
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise MeterpressError(
                f"a classifier needs 2 to {MOST_CLASSES} classes, and these meters have "
                f"{len(classes)}: {some(classes)}"
            )
    if pattern is not None:
        needed = len(pattern.classifier.classes) if pattern.classifier else 0
        if len(classes) != needed:
            raise MeterpressError(f"--like needs that model's {needed} classes, not {len(classes)}")
    model = train_on(windows, codes, classes, hold_out(windows, codes, chosen), chosen)
    if output is not None:
        save_model(model, output)
    return model


def train_on(
    windows: Windows,
    labels: NDArray[np.int64],
    classes: list[str],
    held: NDArray[np.bool_],
    settings: Settings,
) -> Model:
    """Fit to the windows that are not `held`, and score on those that are."""
    from meterpress.flows.fitting import fit_model

    model = fit_model(windows[~held], labels[~held], classes, settings)
    training = {**model.training, "windows": int((~held).sum())}
    if classes:
        training["labelled_meters"] = (
            windows[~held & (labels != UNLABELLED)].keys["meter"].n_unique()
        )
    if held.any():
        training["held_out"] = score(model, windows[held], labels[held])
    model = replace(model, training=training)
    tag = int(model_hash(model), 16) % (1 << TAG_BITS)
    return replace(model, tag=tag if settings.tag is None else settings.tag)


def hold_out(windows: Windows, labels: NDArray[np.int64], settings: Settings) -> NDArray[np.bool_]:
    """A share of each class's meters or, where meters are few, the latest windows."""
    meters = windows.keys["meter"].rank("dense").to_numpy().astype(np.int64) - 1
    if meters.max() + 1 < _FEWEST_METERS:
        order = windows.keys["start"].rank("ordinal").to_numpy()
        held = order > len(order) - int(len(order) * settings.holdout)
    else:
        kind = np.full(meters.max() + 1, UNLABELLED)
        np.maximum.at(kind, meters, labels)
        shuffled = np.random.default_rng(settings.seed).permutation(len(kind))
        by_class = shuffled[np.argsort(kind[shuffled], kind="stable")]
        due = np.diff(np.floor(np.arange(len(kind) + 1) * settings.holdout + 0.5)) > 0
        held = np.isin(meters, by_class[due])
    # A class is never held out whole.
    return held & (np.isin(labels, labels[~held]) | (labels == UNLABELLED))


def _shape_of(model: Model) -> dict[str, Any]:
    settings = model.training["settings"]
    kept = ("sketch_bytes", "recipe", "activation", "weight_bits", "activation_bits", "latent_bits")
    return {name: settings[name] for name in kept} | {
        "hidden": tuple(model.sketch.encoder.sizes[1:-1]),
        "levels": tuple(model.sketch.levels.tolist()),
    }
