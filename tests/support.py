"""Small models and tables for tests."""

import importlib.util
import os
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from unittest import mock

import numpy as np
import polars as pl
import pytest

import meterpress
from meterpress.base.grid import Grid
from meterpress.boards.toolchains import vivado
from meterpress.boards.toolchains.vivado import VivadoMissing
from meterpress.quant.exact.mixture import OUTPUT
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.exact.presets import PRESETS
from meterpress.quant.exact.spec import FEATURE
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import LARGEST_SHIFT, SIGMOID_INPUT, SLOPE, Layer, Network, least_slope
from meterpress.quant.model import DECODER_INPUT, Classifier, Framing, Model, Sketch
from meterpress.quant.sketch.normaliser import SHAPE
from meterpress.quant.sketch.softmax import LOGIT, Softmax

QUARTER_HOUR = timedelta(minutes=15)


def thorough(*values, id=None):
    """A further case of a parametrized test, which only the whole regression runs."""
    return pytest.param(*values, marks=pytest.mark.thorough, id=id)


def tidy(values, meter="a", start=datetime(2024, 1, 1), step=QUARTER_HOUR):
    times = [start + step * slot for slot in range(len(values))]
    return pl.DataFrame(
        {"meter": meter, "time": times, "value": pl.Series(values, dtype=pl.Float64)}
    )


def by_day(rows):
    return [day for _, day in rows.group_by(pl.col("time").dt.date(), maintain_order=True)]


def random_network(random, sizes, input, output, activation="relu", weight_bits=4, bits=8):
    """Random weights and biases, with shifts that let outputs both vary and saturate."""
    values = random.integers(0, min(input.high, 255) // 3 + 1, (200, sizes[0]))
    layers = []
    for number, (inputs, outputs) in enumerate(pairwise(sizes), start=2):
        last = number == len(sizes)
        kind = activation if not last else "linear" if output.signed else "relu"
        result = output if last else Fixed(bits, kind == "prelu", bits - 2 * (kind != "sigmoid"))
        rounded = SIGMOID_INPUT if kind == "sigmoid" else result
        weights = random.integers(-(1 << weight_bits - 1), 1 << weight_bits - 1, (outputs, inputs))
        sums = values @ weights.T
        spread = sums.std() + 1
        bias = (random.normal(0.4, 0.5, outputs) * spread - sums.mean(axis=0)).astype(np.int32)
        shift = int(np.clip(np.log2(3 * spread / rounded.high), 0, LARGEST_SHIFT))
        table = None
        if kind == "prelu":
            table = random.integers(least_slope(result), SLOPE.high + 1, outputs).astype(np.int16)
        elif kind == "sigmoid":
            curve = 2**bits / (1 + np.exp(-np.arange(-512, 512) / 64))
            table = np.rint(curve).clip(max=result.high).astype(np.int16)
        weight = Fixed(weight_bits, True, shift + rounded.frac - input.frac)
        layers.append(Layer(weights.astype(np.int8), bias, kind, input, weight, result, table))
        values, input = layers[-1](values), result
    return Network(tuple(layers))


def random_predictor(bound=0, seed=0, preset="small"):
    random, spec = np.random.default_rng(seed), PRESETS[preset].spec
    sizes = [len(spec.features), 7, 2 * len(spec.centres)]
    return Predictor(spec, random_network(random, sizes, FEATURE, OUTPUT), bound)


def predicting_model(bound=0, **shape):
    return replace(random_model(**shape), predictor=random_predictor(bound, shape.get("seed", 0)))


def exact_only_model(bound=0, length=24, seed=0, preset="small"):
    predictor = random_predictor(bound, seed, preset)
    return Model(Grid(900_000_000, length, 0.001), seed, predictor=predictor)


def random_model(
    length=24,
    hidden=(),
    levels=(5,) * 20,
    size=11,
    classes=3,
    head=(6,),
    seed=0,
    framing=(6, 5),
    **widths,
):
    random = np.random.default_rng(seed)
    levels = np.array(levels, np.int16)
    latent = Fixed(max(2, (int(levels.max()) - 1).bit_length()), False, 0)
    features = len(levels) + int((levels > 2).sum()) + 2
    sketch = Sketch(
        Framing(size, *framing),
        curve=(255 * (np.arange(256) / 255) ** random.uniform(0.5, 1)).astype(np.uint8),
        encoder=random_network(random, [length, *hidden, len(levels)], SHAPE, latent, **widths),
        levels=levels,
        fill=random.integers(levels).astype(np.int16),
        decoder=(random_network(random, [features, length], DECODER_INPUT, Fixed(13, True, 12)),),
    )
    classifier = None
    if classes:
        input = Fixed(max(6, latent.bits), False, 0)
        network = random_network(random, [len(levels) + 2, *head, classes], input, LOGIT, **widths)
        names = tuple(f"class {number}" for number in range(classes))
        classifier = Classifier(network, Softmax.for_classes(classes), names)
    return Model(Grid(900_000_000, length, 0.001), int(random.integers(64)), sketch, classifier)


def load_driver(folder):
    """The driver.py that a build wrote, as a module."""
    spec = importlib.util.spec_from_file_location("driver", folder / "driver.py")
    driver = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(driver)
    return driver


def pynq_project(model, folder, **options):
    """Write the project as a machine without Vivado does, and return its report."""
    with mock.patch.dict(os.environ, PATH=""), pytest.raises(VivadoMissing) as missing:
        meterpress.bitstream(model, folder, board="pynq", **options)
    return missing.value


def no_synthesis():
    """Skips Yosys's count of a PYNQ project's resources, which takes most of a minute."""
    return mock.patch.object(vivado, "resources", return_value=dict.fromkeys(vivado.AVAILABLE, 0))


def power(length=20_000, seed=0):
    """Watts from appliances that switch seldom, and in busy spells often."""
    random = np.random.default_rng(seed)
    busy = (random.random(length // 500 + 1) < 0.3).repeat(500)[:length]
    watts = 80 + random.integers(3, size=length)
    for size, rate in ((90, 0.004), (2000, 0.006), (700, np.where(busy, 0.25, 0))):
        watts += size * ((random.random(length) < rate).cumsum() % 2)
    return watts


def sectioned_model(sections=3, length=40, banded=False, signed=False):
    """Random encoders behind a gate. Banded ones see three inputs a latent."""
    sketches = []
    for seed in range(sections):
        sketch = random_model(length, levels=(5, 200, 16) * 4, size=14, classes=0, seed=seed).sketch
        [layer] = sketch.encoder.layers
        if banded:
            starts = np.linspace(seed, length - 3, 12).astype(int)[:, None]
            inside = (starts <= np.arange(length)) & (np.arange(length) < starts + 3)
            layer = replace(layer, weights=layer.weights * inside)
        if signed:
            slopes = np.arange(12, dtype=np.int16) + seed
            layer = replace(layer, activation="prelu", output=Fixed(8, True, 0), table=slopes)
        framing = replace(sketch.framing, section_bits=(sections - 1).bit_length())
        sketches.append(replace(sketch, framing=framing, encoder=Network((layer,))))
    thresholds = tuple(range(30_000, 30_000 * sections, 30_000))
    grid = Grid(8_000_000, length, 1)
    return Model(grid, 5, sketches[0], thresholds=thresholds, later_sections=tuple(sketches[1:]))
