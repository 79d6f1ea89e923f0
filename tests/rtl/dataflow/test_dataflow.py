"""The pipelined network against the reference: under stalls, at full rate, and reloaded."""

from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
import pytest
from amaranth import Module, ResetInserter, Signal, Value
from amaranth.sim import Simulator
from support import random_network

from meterpress.base.errors import MeterpressError
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import Network
from meterpress.rtl.contents import Contents, Options
from meterpress.rtl.dataflow.network import Dataflow
from meterpress.rtl.dataflow.plan import plan_network
from meterpress.rtl.store import Loader, Store, load_image

INPUT, OUTPUT = Fixed(8, False, 0), Fixed(7, True, 0)


@dataclass(frozen=True)
class Case:
    sizes: tuple[int, ...]
    cycles: int
    activation: str = "relu"
    weight_bits: int = 4
    beats: tuple[int, int] = (1, 1)
    banks: int = 1
    rom: bool = False
    dsps: bool = False
    band: int | None = None
    """If given, each neuron of the first layer has weights for this many inputs in a row."""

    def planned(self, seed=0):
        random = np.random.default_rng(seed)
        banks = [self._network(random) for _ in range(self.banks)]
        options = Options(rom=self.rom, cycles=self.cycles, dsps=self.dsps)
        contents = Contents(options, banks=self.banks)
        plan = plan_network(contents, "network", banks, self.cycles, self.beats)
        return banks, contents, plan

    def _network(self, random):
        shape = self.sizes, INPUT, OUTPUT, self.activation, self.weight_bits
        first, *others = random_network(random, *shape).layers
        if self.band:
            starts = random.integers(first.inputs - self.band + 1, size=(first.outputs, 1))
            places = np.arange(first.inputs) - starts
            first = replace(first, weights=first.weights * ((places >= 0) & (places < self.band)))
        return Network((first, *others))


CASES = {
    "rows that take turns": Case((10, 7), 16, weight_bits=5),
    "beats": Case((7, 5, 5), 4, weight_bits=8, beats=(2, 4)),
    "more neurons than cycles": Case((4, 9, 2), 5, "prelu", 3, rom=True),
    "sections": Case((8, 4, 2), 11, "sigmoid", banks=3),
    "sections of bands": Case((16, 9, 2), 20, "prelu", banks=2, band=4),
    "zeros in ROM": Case((12, 8), 12, rom=True, band=5),
    "pairs in DSP blocks": Case((9, 7, 4), 12, dsps=True),
}


def as_beats(row, width, bits):
    """Each beat's payload as a number, whose top bit is `last`."""
    beats = [
        sum((int(value) & (1 << bits) - 1) << bits * place for place, value in enumerate(beat))
        for beat in batched(row, width, strict=False)
    ]
    return [*beats[:-1], beats[-1] | 1 << bits * width]


class Bench:
    """A dataflow with its loader and a reset."""

    def __init__(self, contents, plan):
        store, self.plan, self.reset, self.top = Store(contents), plan, Signal(), Module()
        self.core = Dataflow(plan, store)
        self.top.submodules.core = ResetInserter(self.reset)(self.core)
        if not store.rom:
            self.top.submodules.loader = self.loader = Loader(store)
        self.random = np.random.default_rng(1)

    def run(self, script):
        simulator = Simulator(self.top)
        simulator.add_clock(1e-6)
        simulator.add_testbench(script)
        simulator.run()

    async def compare(self, ctx, banks, runs, *, odds=1.0, interval=0, stop=None):
        """Checks random runs that start at least `interval` apart. Returns their starts and ends.

        Each port is willing with these `odds`. With `stop`, it leaves after so many cycles.
        """
        core, random, beats = self.core, self.random, self.plan.beats
        sends, expected = [], []
        for bank in random.integers(len(banks), size=runs):
            values = random.integers(INPUT.high + 1, size=banks[0].sizes[0]) // random.choice(
                [1, 3]
            )
            first, *rest = as_beats(values, beats[0], INPUT.bits)
            sends += [(first, bank, True), *((each, len(banks) - 1, False) for each in rest)]
            expected += as_beats(banks[bank](values[None])[0], beats[1], OUTPUT.bits)
        payload, received, starts, ends = Value.cast(core.outputs.payload), [], [], []
        offered, waiting = False, None
        for cycle in range(stop or 20 * runs * self.plan.latency):
            if sends and not offered and random.random() < odds:
                beat, bank, opens = sends[0]
                offered = not (opens and starts and cycle < starts[-1] + interval)
                starts += [cycle] * (offered and opens)
                ctx.set(Value.cast(core.inputs.payload), beat)
                ctx.set(core.section, int(bank))
            ctx.set(core.inputs.valid, offered)
            ctx.set(core.outputs.ready, ready := random.random() < odds**2)
            *_, taken, valid, beat = await ctx.tick().sample(
                core.inputs.ready, core.outputs.valid, payload
            )
            if offered and taken:
                offered, sends = False, sends[1:]
            assert waiting is None or (valid and beat == waiting)
            waiting = beat if valid and not ready else None
            if valid and ready:
                received.append(beat)
                ends += [cycle] * (beat >> len(payload) - 1)
            if len(received) == len(expected):
                break
        assert received == (expected[: len(received)] if stop else expected)
        return np.array(starts), np.array(ends)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_it_equals_the_reference_at_its_rate_and_under_stalls(case):
    banks, contents, plan = case.planned()
    assert plan.cycles <= case.cycles
    assert plan.foldings[0].sparse == bool(case.band)
    bench = Bench(contents, plan)

    async def script(ctx):
        starts, ends = await bench.compare(ctx, banks, 12, interval=plan.cycles)
        assert (np.diff(starts) == plan.cycles).all()
        assert (ends - starts).max() <= plan.latency
        await bench.compare(ctx, banks, 8, odds=0.6, stop=plan.latency)
        ctx.set(bench.reset, 1)
        await ctx.tick()
        ctx.set(bench.reset, 0)
        await bench.compare(ctx, banks, 8, odds=0.6)

    bench.run(script)


def test_another_model_of_the_same_shape_loads():
    case = Case((12, 4, 2), 14, "prelu", banks=2, band=3)
    (_, contents, plan), (others, other_contents, _) = case.planned(0), case.planned(1)
    bench = Bench(contents, plan)

    async def script(ctx):
        image = bench.loader.image
        ctx.set(image.valid, 1)
        for place, byte in enumerate(load_image(other_contents)):
            ctx.set(image.payload, {"data": byte, "first": place == 0})
            await ctx.tick().until(image.ready)
        ctx.set(image.valid, 0)
        await ctx.tick().repeat(2)
        assert ctx.get(bench.loader.loaded)
        await bench.compare(ctx, others, 6)

    bench.run(script)


def test_a_loadable_design_does_not_depend_on_which_weights_are_zero():
    [dense], contents, _ = Case((24, 12), 40).planned()
    [layer], other = dense.layers, Contents(contents.options)
    thinned = replace(layer, weights=layer.weights * (np.arange(24) % 11 == 0))
    plan_network(other, "network", [Network((thinned,))], 40)
    assert other.build_id == contents.build_id


@pytest.mark.parametrize("cycles", [96, 128, 500, 3000])
def test_the_multipliers_are_busy_for_most_of_the_budget(cycles):
    _, _, plan = Case((96, 68), cycles).planned()
    assert plan.multipliers <= 1.15 * 96 * 68 / cycles + 1


def test_a_budget_too_short_to_move_the_values_is_refused():
    with pytest.raises(MeterpressError, match="needs 5 cycles to move its 10 inputs"):
        Case((10, 3), 4, beats=(2, 1)).planned()
