"""The models that the search trains."""

from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from meterpress.algos.dense import seeded
from meterpress.codec.sketch.header import smallest_sketch
from meterpress.flows.train.job import scored
from meterpress.flows.train.settings import Settings
from meterpress.flows.train.sketch import fit_floats, fit_integers
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.storage import save_model
from meterpress.readings.windows import Windows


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


def name_of(settings: Settings) -> str:
    hidden = "".join(f"-hidden{size}" for size in settings.hidden or ())
    latents = f"-latent{settings.latent_bits}" if settings.latent_bits else ""
    return f"bytes{settings.sketch_bytes}{hidden}{latents}-weight{settings.weight_bits}"


def path_of(settings: Settings, folder: Path) -> Path:
    return folder / "models" / f"{name_of(settings)}.safetensors"


def train_family(family: list[Settings], split: Split, predictor: Predictor, folder: Path) -> None:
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
