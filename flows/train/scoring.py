"""Holding windows out of training, and scoring a model on them."""

from dataclasses import asdict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.algos.classes.calibration import Calibration
from meterpress.algos.classes.groups import shuffled_by_class, sparing_each_class
from meterpress.base.arrays import Longs, Mask
from meterpress.codec.coding import classify, decode, encode
from meterpress.codec.exact.coding import predictor_of
from meterpress.flows.train.settings import ExactSettings, HostSettings
from meterpress.quant.model import Model
from meterpress.quant.sketch.softmax import PROBABILITY
from meterpress.readings.ids import meter_of
from meterpress.readings.labels import UNLABELLED
from meterpress.readings.windows import Windows

_FEWEST_METERS = 5


def hold_out(keys: pl.DataFrame, labels: Longs, settings: ExactSettings | HostSettings) -> Mask:
    """A share of each class's meters or, where meters are few, the latest windows."""
    meters = meter_of(keys["meter"]).rank("dense").to_numpy().astype(np.int64) - 1
    if meters.max() + 1 < _FEWEST_METERS:
        order = keys["start"].rank("ordinal").to_numpy()
        held = order > len(order) - int(len(order) * settings.holdout)
    else:
        kind = np.full(meters.max() + 1, UNLABELLED)
        np.maximum.at(kind, meters, labels)
        by_class = shuffled_by_class(kind, np.random.default_rng(settings.seed))
        due = np.diff(np.floor(np.arange(len(kind) + 1) * settings.holdout + 0.5)) > 0
        held = np.isin(meters, by_class[due])
    return sparing_each_class(held, labels) | (held & (labels == UNLABELLED))


def relative_rmse(windows: Windows, restored: NDArray[np.number]) -> float | None:
    """RMSE as a share of each window's own range. Flat windows have none, and are left out."""
    truth = np.where(windows.missing, np.nan, windows.counts)
    extent = np.nanmax(truth, axis=1) - np.nanmin(truth, axis=1)
    if not extent.any():
        return None
    shares = (restored - truth)[extent > 0] / extent[extent > 0, None]
    return float(np.sqrt(np.nanmean(shares**2)))


def score(model: Model, windows: Windows, labels: Longs | None = None) -> dict[str, float | None]:
    """`mae` is in the readings' unit, and `accuracy` is the share of labelled windows right."""
    meters = windows.keys["meter"].n_unique()
    figures: dict[str, float | None] = {"meters": meters, "windows": len(windows)}
    if model.sketch is not None:
        frames = encode(model, windows.counts, windows.missing, sketch=True)
        restored, _ = decode(model, frames)
        error = np.abs(restored - windows.counts)[~windows.missing].mean()
        figures |= {
            "bytes_a_frame": float(frames.sizes.mean()),
            "relative_rmse": relative_rmse(windows, restored),
            "mae": float(error * windows.grid.resolution),
        }
    if model.predictor or model.old_predictor:
        bound = predictor_of(model).bound
        coded = encode(model, windows.counts, windows.missing, max_error=bound)
        name = "bounded" if bound else "exact"
        figures[f"bytes_of_{name}_frames"] = float(coded.sizes.mean())
    if labels is not None and (known := labels != UNLABELLED).any():
        figures["accuracy"] = float((classify(model, frames)[0] == labels)[known].mean())
        figures["labelled_meters"] = windows[known].keys["meter"].n_unique()
    return figures


def calibration_record(model: Model, windows: Windows, labels: Longs) -> dict[str, float]:
    """The `Calibration` of the meter's classifier, on labelled windows that it has not seen."""
    frames = encode(model, windows.counts, windows.missing, sketch=True)
    shares = classify(model, frames)[1] / (1 << PROBABILITY.frac)
    return asdict(Calibration.fit(shares, labels, windows.meters))
