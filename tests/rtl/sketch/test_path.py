"""The whole sketch path against the reference, with a reader that takes turns as a board's does."""

import numpy as np
import pytest
from amaranth.sim import Simulator
from stalls import check, framed
from support import random_model, sectioned_model

from meterpress.base.errors import MeterpressError
from meterpress.codec.sketch.coding import classifier_inputs, sketch_fields
from meterpress.codec.sketch.packing import pack
from meterpress.rtl.contents import Options
from meterpress.rtl.layout import core_contents
from meterpress.rtl.sketch.path import SketchPath, least_cycles, plan_sketch
from meterpress.rtl.store import Store

MODEL = random_model(length=8, levels=(5, 3, 16, 2), size=8, classes=2, head=(3,))


def planned(model, cycles):
    contents = core_contents(model, Options(rom=True))
    plan = plan_sketch(contents, model, cycles)
    return plan, SketchPath(model, plan, Store(contents))


def slow_windows(length, count):
    """Each has a gap and a wide total, and a range that takes long to find the exponent of."""
    counts = np.random.default_rng(0).integers(
        1 << np.arange(count)[:, None] % 5, size=(count, length)
    )
    return (counts - (1 << 31)).astype(np.int32), np.arange(length) == np.arange(count)[
        :, None
    ] % length


def expected(model, counts, missing):
    present = ~missing.all(axis=1)
    fields = sketch_fields(model, counts[present], missing[present])
    results = []
    if model.classifier:
        logits = model.classifier.network(classifier_inputs(fields))
        shares = framed(model.classifier.softmax(logits), "probability")
        labels = logits.argmax(axis=1).repeat(logits.shape[1]).tolist()
        results = [share | {"label": label} for share, label in zip(shares, labels, strict=True)]
    return {"frame": framed(pack(model, fields)), "result": results}


def readings(counts, missing):
    pairs = zip(counts.flat, missing.flat, strict=True)
    return [{"value": int(value), "missing": int(absent)} for value, absent in pairs]


def ends_of_replies(path, sent, expects, patience):
    """Checks each frame and then its results, and returns the cycle on which each frame ended."""
    simulator, ends = Simulator(path), []
    simulator.add_clock(1e-6)

    async def send(ctx):
        ctx.set(path.readings.valid, 1)
        for reading in sent:
            ctx.set(path.readings.payload, reading)
            await ctx.tick().until(path.readings.ready)
        ctx.set(path.readings.valid, 0)

    async def receive(ctx):
        cycle, left = 0, {name: iter(items) for name, items in expects.items() if items}
        for _ in range(sum(each["last"] for each in expects["frame"])):
            for name, items in left.items():
                port, last = getattr(path, name), False
                if "result" in left:
                    await ctx.tick()
                    cycle += 1
                ctx.set(port.ready, 1)
                while not last:
                    *_, valid, item = await ctx.tick().sample(port.valid, port.payload)
                    cycle += 1
                    assert cycle < patience
                    if valid:
                        assert {field: item[field] for field, _ in item.shape()} == next(items)
                        last = item.last
                ctx.set(port.ready, 0)
                if name == "frame":
                    ends.append(cycle)

    simulator.add_testbench(send, background=True)
    simulator.add_testbench(receive)
    simulator.run()
    return ends


@pytest.mark.parametrize(
    ("model", "cycles", "serial", "windows"),
    [
        (MODEL, 18, set(), 18),
        (MODEL, 150, {"normaliser", "packer", "softmax"}, 5),
        (sectioned_model(length=20), 20, set(), 10),
    ],
)
def test_a_window_in_each_budget(model, cycles, serial, windows):
    plan, path = planned(model, cycles)
    assert plan.serial == serial and plan.cycles <= cycles
    data = slow_windows(model.grid.length, windows)
    ends = ends_of_replies(path, readings(*data), expected(model, *data), 30 * cycles + 1000)
    assert ends[-1] - ends[1] <= (windows - 2) * plan.cycles


def test_stalls_and_an_empty_window():
    counts, missing = slow_windows(MODEL.grid.length, 12)
    missing[3], missing[5:8] = True, False
    sends = {"readings": readings(counts, missing)}
    check(planned(MODEL, 60)[1], sends, expected(MODEL, counts, missing))


def test_the_least_budget_is_the_length_or_the_classifiers_inputs():
    assert least_cycles(random_model(length=96, size=16)) == 96
    model = random_model(length=96, levels=(2,) * 96, size=16)
    assert least_cycles(model) == 98
    with pytest.raises(MeterpressError, match="at least 98 cycles a window, not 97"):
        planned(model, 97)
