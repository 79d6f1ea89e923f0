"""Each core alone, in Amaranth's simulator, under seeded stalls and back to back."""

import numpy as np
import pytest
from stalls import check, framed
from support import random_model

from meterpress.codec.sketch.coding import classifier_inputs, sketch_fields
from meterpress.codec.sketch.packing import pack
from meterpress.quant.sketch.normaliser import normalise
from meterpress.rtl.contents import Options
from meterpress.rtl.engine import Engine
from meterpress.rtl.layout import core_contents
from meterpress.rtl.sketch.normaliser import Normaliser
from meterpress.rtl.sketch.packer import Packer
from meterpress.rtl.sketch.softmax import Softmax
from meterpress.rtl.store import Store
from meterpress.sim.stimulus import hard_windows

MODEL = random_model(
    length=10, hidden=(7, 5), levels=(5, 5, 3, 16, 2, 6, 6, 11) * 2, size=9, activation="prelu"
)
COUNTS, MISSING = (each[:50] for each in hard_windows(MODEL))
FIELDS = sketch_fields(MODEL, COUNTS, MISSING)


def store(lanes=1):
    return Store(core_contents(MODEL, Options(lanes, rom=True)))


def headers():
    header = FIELDS.header
    columns = (
        header.total,
        header.exponent,
        header.gain - 4,
        header.negative,
        MISSING.any(axis=1),
        FIELDS.section,
    )
    names = "total", "exponent", "gain", "negative", "gaps", "section"
    return [dict(zip(names, map(int, row), strict=True)) for row in zip(*columns, strict=True)]


MASKS = framed(MISSING[MISSING.any(axis=1)], "missing")


def test_normaliser():
    empty = [{"value": 5, "missing": 1}] * 10
    readings = [
        {"value": int(v), "missing": int(m)} for v, m in zip(COUNTS.flat, MISSING.flat, strict=True)
    ]
    shapes = framed(MODEL.sketch.curve[normalise(COUNTS, MISSING)[0]])
    sends = {"readings": readings[:30] + empty + readings[30:]}
    check(Normaliser(10, store()), sends, {"shape": shapes, "header": headers(), "mask": MASKS})


@pytest.mark.parametrize("lanes", [1, 3, 16])
def test_engine(lanes):
    networks = list(MODEL.networks.values())
    inputs = [normalise(COUNTS, MISSING)[0][:12], classifier_inputs(FIELDS)[:12]]
    sends = {f"in{n}": framed(rows) for n, rows in enumerate(inputs)}
    expects = {f"out{n}": framed(network(inputs[n])) for n, network in enumerate(networks)}
    check(Engine(networks, store(lanes)), sends, expects)


def test_packer():
    latents = MODEL.sketch.encoder(MODEL.sketch.curve[normalise(COUNTS, MISSING)[0]])
    sends = {"header": headers(), "latents": framed(latents), "mask": MASKS}
    expects = {"frame": framed(pack(MODEL, FIELDS)), "features": framed(classifier_inputs(FIELDS))}
    check(Packer(MODEL, store()), sends, expects)


def test_softmax():
    random = np.random.default_rng(0).integers(-60, 60, (100, 3))
    logits = np.array([[0, 0, 0], [-128, 127, 127], [-128, -128, -128], [127, -128, -1], *random])
    labels = np.repeat(logits.argmax(axis=1), 3).tolist()
    shares = framed(MODEL.classifier.softmax(logits), "probability")
    results = [share | {"label": label} for share, label in zip(shares, labels, strict=True)]
    check(Softmax(3, store()), {"logits": framed(logits)}, {"results": results})
