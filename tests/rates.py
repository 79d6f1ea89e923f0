"""Times a component in Amaranth's simulator, while nothing outside it stalls."""

import numpy as np
from amaranth.lib.wiring import Out
from amaranth.sim import Simulator


def times_of(core, sends, output, count):
    """The cycles in which the first `count` outputs come, when nothing stalls."""
    simulator, times = Simulator(core), []
    simulator.add_clock(1e-6)

    def sender(port, items):
        async def send(ctx):
            ctx.set(port.valid, 1)
            for item in items:
                ctx.set(port.payload, item)
                await ctx.tick().until(port.ready)
            ctx.set(port.valid, 0)

        return send

    async def receive(ctx):
        for name, member in core.signature.members.items():
            if member.is_signature and member.flow == Out:
                ctx.set(getattr(core, name).ready, 1)
        for time in range(20_000):
            if (await ctx.tick().sample(getattr(core, output).valid))[-1]:
                times.append(time)
            if len(times) == count:
                return
        raise AssertionError(f"only {len(times)} of {count} outputs came")

    for name, items in sends.items():
        simulator.add_testbench(sender(getattr(core, name), items), background=True)
    simulator.add_testbench(receive)
    simulator.run()
    return np.array(times)
