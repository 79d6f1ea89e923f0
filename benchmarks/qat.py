"""What quantization costs: each framework beside the float network, trained on for as long."""

from copy import deepcopy
from dataclasses import replace
from typing import get_args

import numpy as np
import polars as pl
import torch

from benchmarks.harness import Workspace, print_table
from meterpress.algos.dense import seeded
from meterpress.codec.sketch.restore import restore
from meterpress.flows.data.loading import read_table
from meterpress.flows.train.examples import as_examples
from meterpress.flows.train.options import Framework
from meterpress.flows.train.scoring import relative_rmse, score
from meterpress.flows.train.settings import Settings
from meterpress.flows.train.sketch import FloatFit, fit_floats, fit_integers
from meterpress.quant.model import DECODER_FRAC
from meterpress.quant.sketch.normaliser import normalise
from meterpress.quant.training.qat import train_quantized
from meterpress.readings.gridding import infer_grid, to_windows
from meterpress.readings.labels import UNLABELLED, read_labels
from meterpress.readings.windows import Windows

SEEDS = (0, 1, 2)


def report(space: Workspace) -> None:
    if space.labels is None:
        return
    tables = [read_table(path) for path in (space.train, space.test)]
    seen, unseen = (to_windows(table, infer_grid(tables[0], None, None)) for table in tables)
    keys = pl.concat([seen.keys, unseen.keys])
    classes, codes = read_labels(space.labels, str(space.label_options()[-1]), keys)
    labels, truth = np.split(codes, [len(seen)])
    figures: dict[str, list[object]] = {name: [] for name in ("float", *get_args(Framework))}
    for seed in SEEDS:
        with seeded(seed):
            start = fit_floats(seen, labels, Settings(seed=seed))
        for name, results in figures.items():
            fit = replace(start, network=deepcopy(start.network))
            with seeded(seed):
                if name == "float":
                    results.append(_float_scores(fit, unseen, truth))
                else:
                    model = fit_integers(fit, seen.grid, classes, Settings(qat=name))
                    scores = score(model, unseen, truth)
                    results.append((scores["relative_rmse"], scores["accuracy"]))
    means = {name: np.array(results, float).mean(axis=0) for name, results in figures.items()}
    print_table(
        "The cost of quantization",
        (
            {
                "Network": name,
                "RMSE": f"{rmse:.4f}",
                "Against float": f"{rmse / means['float'][0] - 1:+.1%}",
                "Days right": f"{accuracy:.3f}",
            }
            for name, (rmse, accuracy) in means.items()
        ),
    )


def _float_scores(fit: FloatFit, windows: Windows, truth: np.ndarray) -> tuple[float | None, float]:
    """With the same latent levels, frames and final steps as the integer models."""
    network = fit.network
    train_quantized(network, fit.examples, fit.labelled, fit.steps_left)
    batch = as_examples(windows.counts, windows.missing, fit.framing)
    assert network.head is not None
    with torch.no_grad():
        latents = network.latents(batch)
        shapes = (network.decode(latents, batch) * 2**DECODER_FRAC).round().int().numpy()
        guesses = network.head(network.head_inputs(latents, batch)).argmax(dim=1).numpy()
    restored = restore(shapes, normalise(windows.counts, windows.missing)[1], windows.missing)
    return relative_rmse(windows, restored), float((guesses == truth)[truth != UNLABELLED].mean())
