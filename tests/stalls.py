"""Runs a component in Amaranth's simulator, while each of its streams stalls on its own."""

import numpy as np
from amaranth.hdl import ShapeCastable, Value
from amaranth.lib import data
from amaranth.sim import Simulator

_MOST_CYCLES = 40_000


def framed(rows, name="data"):
    return [
        {name: int(value), "last": int(at == len(row) - 1)}
        for row in rows
        for at, value in enumerate(row)
    ]


def _sender(port, items, random):
    async def send(ctx):
        for item in items:
            for _ in range(random.integers(3)):
                await ctx.tick()
            ctx.set(port.payload, item)
            ctx.set(port.valid, 1)
            await ctx.tick().until(port.ready)
            ctx.set(port.valid, 0)

    return send


def _receiver(port, items, random):
    """An output must not change or vanish while it waits."""

    async def receive(ctx):
        waiting = None
        while True:
            ctx.set(port.ready, ready := random.random() < 0.5)
            _, _, valid, item = await ctx.tick().sample(port.valid, Value.cast(port.payload))
            if not valid:
                item = None
            elif isinstance(shape := port.payload.shape(), ShapeCastable):
                item = shape.from_bits(item)
            if isinstance(item, data.Const):
                item = {name: item[name] for name, _ in item.shape()}
            assert waiting in (None, item)
            waiting = None if ready else item
            if valid and ready:
                items.append(item)

    return receive


def run(core, sends, outputs, finished):
    """What each of the `outputs` gives, until 100 cycles after `finished` holds for that."""
    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    received = {name: [] for name in outputs}

    async def until_done(ctx):
        for _ in range(_MOST_CYCLES // 100):
            if finished(received):
                break
            await ctx.tick().repeat(100)
        await ctx.tick().repeat(100)

    seeds = iter(np.random.default_rng(0).spawn(9))
    for make, streams in ((_sender, sends), (_receiver, received)):
        for name, items in streams.items():
            simulator.add_testbench(make(getattr(core, name), items, next(seeds)), background=True)
    simulator.add_testbench(until_done)
    simulator.run()
    return received


def check(core, sends, expects):
    def finished(received):
        return all(len(received[name]) >= len(items) for name, items in expects.items())

    assert run(core, sends, expects, finished) == expects
