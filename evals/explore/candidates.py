"""The models that the search trains."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed
from numpy.typing import NDArray
from tqdm import tqdm

from meterpress.algos.dense import seeded
from meterpress.codec.sketch.header import smallest_sketch
from meterpress.flows.train.job import scored, train_exact_on
from meterpress.flows.train.settings import ExactSettings, Settings
from meterpress.flows.train.sketch import fit_floats, fit_integers
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.exact.presets import PRESETS
from meterpress.quant.storage import load_meter_model, save_model
from meterpress.readings.windows import Windows

MOST_WORKERS = 4


@dataclass(frozen=True)
class Split:
    windows: Windows
    labels: NDArray[np.int64]
    classes: list[str]
    held: NDArray[np.bool_]


def families(default: Settings, length: int) -> list[list[Settings]]:
    """The settings to train, in lists that differ only in weight bits. The default is first.

    Fewer bits per latent mean more latents, since together they fill the frame.
    """
    smaller = max(default.sketch_bytes * 7 // 10, smallest_sketch(length))
    shapes: list[tuple[Settings, tuple[int, ...]]] = [(default, (5, 4, 3, 2))]
    shapes += [(replace(default, latent_bits=bits), (5, 3)) for bits in (2, 3, 5)]
    shapes += [
        (replace(default, latent_bits=3, hidden=(max(length // n, 2),)), (4,)) for n in (2, 4)
    ]
    if smaller < default.sketch_bytes:
        shapes += [
            (replace(default, sketch_bytes=smaller, latent_bits=n), (5, 3)) for n in (None, 3)
        ]
    return [[replace(shape, weight_bits=bits) for bits in widths] for shape, widths in shapes]


def predictors(default: ExactSettings) -> list[ExactSettings]:
    """Each preset with its own hidden layer, and with half of that. The default is first."""
    return [
        replace(default, predictor=name, predictor_units=preset.hidden // share)
        for name, preset in sorted(PRESETS.items(), key=lambda each: each[0] != default.predictor)
        for share in (1, 2)
    ]


def name_of(settings: ExactSettings) -> str:
    if not isinstance(settings, Settings):
        return f"{settings.predictor}{settings.predictor_units}"
    hidden = "".join(f"-hidden{size}" for size in settings.hidden or ())
    latents = f"-latent{settings.latent_bits}" if settings.latent_bits else ""
    return f"bytes{settings.sketch_bytes}{hidden}{latents}-weight{settings.weight_bits}"


def path_of(settings: ExactSettings, folder: Path) -> Path:
    return folder / "models" / f"{name_of(settings)}.safetensors"


def train_lacking(
    exact: Sequence[ExactSettings], sketches: Sequence[list[Settings]], split: Split, folder: Path
) -> int:
    """Trains and counts the models that the folder lacks. Sketches get the first predictor."""
    folder = folder.resolve()
    lone = [each for each in exact if not path_of(each, folder).exists()]
    _in_parallel([delayed(_train_predictor)(each, split, folder) for each in lone])
    predictor = load_meter_model(path_of(exact[0], folder)).predictor
    lacking = [[n for n in family if not path_of(n, folder).exists()] for family in sketches]
    _in_parallel([delayed(_train_family)(n, split, predictor, folder) for n in lacking if n])
    return len(lone) + sum(map(len, lacking))


def _in_parallel(jobs: list[Any]) -> None:
    workers = max(min(cpu_count(), MOST_WORKERS, len(jobs)), 1)
    done = Parallel(workers, return_as="generator_unordered", max_nbytes=None)(jobs)
    list(tqdm(done, "training", len(jobs), leave=False, disable=None))


def _train_predictor(settings: ExactSettings, split: Split, folder: Path) -> None:
    save_model(train_exact_on(split.windows, split.held, settings), path_of(settings, folder))


def _train_family(family: list[Settings], split: Split, predictor: Predictor, folder: Path) -> None:
    """Trains one float network, and quantizes and saves it for each of the family's settings."""
    seen, labels = split.windows[~split.held], split.labels[~split.held]
    with seeded(family[0].seed):
        floats = fit_floats(seen, labels if split.classes else None, family[0])
    for settings in family:
        with seeded(settings.seed):
            own = replace(floats, network=deepcopy(floats.network))
            model = fit_integers(own, seen.grid, split.classes, settings)
        model = replace(model, predictor=predictor)
        model = scored(model, split.windows, split.labels, split.held, settings.tag)
        save_model(model, path_of(settings, folder))
