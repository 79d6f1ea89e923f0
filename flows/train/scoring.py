"""How well a model does on windows."""

import numpy as np
from numpy.typing import NDArray

from meterpress.codec.coding import classify, decode, encode
from meterpress.quant.model import Model
from meterpress.readings.labels import UNLABELLED
from meterpress.readings.windows import Windows


def relative_rmse(windows: Windows, restored: NDArray[np.number]) -> float | None:
    """RMSE as a share of each window's own range. Flat windows have none, and are left out."""
    truth = np.where(windows.missing, np.nan, windows.counts)
    extent = np.nanmax(truth, axis=1) - np.nanmin(truth, axis=1)
    if not extent.any():
        return None
    shares = (restored - truth)[extent > 0] / extent[extent > 0, None]
    return float(np.sqrt(np.nanmean(shares**2)))


def score(
    model: Model, windows: Windows, labels: NDArray[np.int64] | None = None
) -> dict[str, float | None]:
    """`mae` is in the readings' unit, and `accuracy` is the share of labelled windows right."""
    figures: dict[str, float | None] = {
        "meters": windows.keys["meter"].n_unique(),
        "windows": len(windows),
    }
    if model.sketch is not None:
        frames = encode(model, windows.counts, windows.missing, sketch=True)
        restored, _ = decode(model, frames)
        error = np.abs(restored - windows.counts)[~windows.missing].mean()
        figures |= {
            "bytes_a_frame": float(frames.sizes.mean()),
            "relative_rmse": relative_rmse(windows, restored),
            "mae": float(error * windows.grid.resolution),
        }
    if model.predictor is not None:
        coded = encode(model, windows.counts, windows.missing, max_error=model.predictor.bound)
        name = "bounded" if model.predictor.bound else "exact"
        figures[f"bytes_of_{name}_frames"] = float(coded.sizes.mean())
    if labels is not None and (known := labels != UNLABELLED).any():
        figures["accuracy"] = float((classify(model, frames)[0] == labels)[known].mean())
        figures["labelled_meters"] = windows[known].keys["meter"].n_unique()
    return figures
