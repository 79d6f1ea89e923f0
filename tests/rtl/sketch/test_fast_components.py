"""Each fast component alone: right under seeded stalls, and at its stated rate without them."""

from functools import cache

import numpy as np
import pytest
from amaranth.sim import Simulator
from stalls import check, framed
from support import random_model, sectioned_model

from meterpress.codec.sketch.coding import classifier_inputs, sketch_fields
from meterpress.codec.sketch.packing import pack
from meterpress.quant.sketch.normaliser import normalise
from meterpress.rtl.contents import Options
from meterpress.rtl.layout import core_contents
from meterpress.rtl.sketch.fast.normaliser import FastNormaliser
from meterpress.rtl.sketch.fast.packer import FastPacker
from meterpress.rtl.sketch.fast.softmax import FastSoftmax
from meterpress.rtl.store import Store
from meterpress.sim.stimulus import hard_windows

MODELS = {
    "plain": lambda: random_model(16, levels=(5, 5, 3, 16, 2, 6, 6, 85, 3) * 2, size=8, classes=5),
    "sections": lambda: sectioned_model(length=17, signed=True),
}


@cache
def case(name, windows=20):
    """A model, its store, and the streams between its components for some hard windows."""
    model = MODELS[name]()
    counts, missing = (each[:windows] for each in hard_windows(model))
    fields, shapes = sketch_fields(model, counts, missing), normalise(counts, missing)[0]
    sketches = [model.sections[each] for each in fields.section]
    inputs = [sketch.curve[shape] for sketch, shape in zip(sketches, shapes, strict=True)]
    columns = vars(fields.header) | {"gaps": missing.any(axis=1), "section": fields.section}
    columns["gain"] = columns["gain"] - 4
    return model, {
        "readings": rows({"value": counts.ravel(), "missing": missing.ravel()}),
        "shape": framed(inputs),
        "header": rows(columns),
        "mask": framed(missing[missing.any(axis=1)], "missing"),
        "latents": framed([n.encoder(x[None])[0] for n, x in zip(sketches, inputs, strict=True)]),
        "frame": framed(pack(model, fields)),
        "features": framed(classifier_inputs(fields)),
    }


def rows(columns):
    by_row = zip(*columns.values(), strict=True)
    return [dict(zip(columns, map(int, row), strict=True)) for row in by_row]


def store(model):
    return Store(core_contents(model, Options(rom=True)))


def some(streams, *names):
    return {name: streams[name] for name in names}


def cycles_to_take(core, sends, outputs):
    """How long the component takes over all of `sends`, if nothing outside it ever stalls."""
    simulator, cycles = Simulator(core), []
    simulator.add_clock(1e-6)

    def sender(port, items):
        async def send(ctx):
            for name in outputs:
                ctx.set(getattr(core, name).ready, 1)
            ctx.set(port.valid, 1)
            taken = 0
            for cycle in range(10_000):
                ctx.set(port.payload, items[taken])
                taken += (await ctx.tick().sample(port.ready))[-1]
                if taken == len(items):
                    cycles.append(cycle + 1)
                    break
            ctx.set(port.valid, 0)

        return send

    for name, items in sends.items():
        simulator.add_testbench(sender(getattr(core, name), items))
    simulator.run()
    assert len(cycles) == len(sends)
    return max(cycles)


@pytest.mark.parametrize("name", MODELS)
def test_normaliser(name):
    model, streams = case(name)
    length, readings = model.grid.length, streams["readings"]
    readings = readings[:length] + [{"value": 5, "missing": 1}] * length + readings[length:]
    expects = some(streams, "shape", "header", "mask")
    check(FastNormaliser(length, store(model)), {"readings": readings}, expects)
    cycles = cycles_to_take(FastNormaliser(length, store(model)), {"readings": readings}, expects)
    assert cycles == len(readings)


@pytest.mark.parametrize("name", MODELS)
def test_packer(name):
    model, streams = case(name)
    sends, expects = some(streams, "header", "latents", "mask"), some(streams, "frame", "features")
    check(FastPacker(model, store(model), early=1, late=1), sends, expects)
    cycles = cycles_to_take(FastPacker(model, store(model), early=1, late=1), sends, expects)
    assert cycles <= len(streams["header"]) * FastPacker.cycles(model) + 10


def test_softmax():
    model = case("plain")[0]
    extremes = [[0] * 5, [-128, 127, 127, 0, -1], [-128] * 5, [127, -128, -1, -128, -128]]
    logits = np.array([*extremes, *np.random.default_rng(0).integers(-60, 60, (60, 5))])
    labels = np.repeat(logits.argmax(axis=1), 5).tolist()
    shares = framed(model.classifier.softmax(logits), "probability")
    results = [share | {"label": label} for share, label in zip(shares, labels, strict=True)]
    sends = {"logits": framed(logits)}
    check(FastSoftmax(5, store(model)), sends, {"results": results})
    cycles = cycles_to_take(FastSoftmax(5, store(model)), sends, ["results"])
    assert cycles <= len(logits) * FastSoftmax.cycles(5)
