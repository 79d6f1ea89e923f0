"""The flash, RAM and instructions of the C for packets, on an emulated processor."""

from collections.abc import Sequence

import numpy as np

from meterpress.base.arrays import Integers
from meterpress.codec.packets.blob import codec_of
from meterpress.codec.packets.layout import LARGEST_PACKET
from meterpress.codec.packets.registers import Channel
from meterpress.quant.model import Model
from meterpress.sim.harness.packet_runs import Cost, EmulatedPackets
from meterpress.sim.packets.calls import BUILT_IN, Call, Kind, Script, counted
from meterpress.sim.packets.scripts import Life

# The meter that is measured has so many channels, and sends so many readings of each at a time, in
# packets of so many bytes.
CHANNELS, READINGS, PACKET_BYTES = 2, 16, 51
_METER_CALLS = [f"meterpress_{n}" for n in ("begin", "push", "waiting", "packet", "update")]
_CONTEXT_CALLS = [*_METER_CALLS, "meterpress_use_context", "meterpress_acknowledge"]
_DECODER_CALLS = ["meterpress_load", "meterpress_decode"]
# A deeper context is measured with only this many readings in it.
_MOST_BEFORE = 1024
MEASURED_READINGS = CHANNELS * (_MOST_BEFORE + READINGS)


class Costs:
    """Of a meter that sends `counts` within the model's bound, and of decoding what it sends.

    Instructions are those of every call between one sending and the next. RAM is the library's
    state, a packet, and the deepest stack.
    """

    def __init__(self, model: Model, queue: int, counts: Integers) -> None:
        self._model, self._queue, self._counts = model, queue, counts
        self._alone, self._alone_from = self._life(0)
        self._after, self._after_from = self._life(min(codec_of(model).profile.depth, _MOST_BEFORE))

    def _life(self, context: int) -> tuple[Life, int]:
        """A meter that has sent so many readings as context, and then those that are measured."""
        script, bound = Script(self._model, self._queue), codec_of(self._model).profile.bound
        life = Life(script, [Channel(net=bool(self._counts.min() < 0), max_error=bound)] * CHANNELS)
        gains = np.resize(self._counts, MEASURED_READINGS).reshape(CHANNELS, -1).T
        for channel in range(CHANNELS):
            if context:
                script.use_context(channel)
            life.push(channel)
        for first in range(0, context, 4 * READINGS):
            life.measure(gains[first : min(first + 4 * READINGS, context)])
            life.send_all(LARGEST_PACKET)
        if context:
            script.acknowledge(life.downlink())
        skipped = len(script.calls)
        life.measure(gains[context : context + READINGS])
        life.send_all(PACKET_BYTES)
        return life, skipped

    def on(self, build: EmulatedPackets) -> dict[str, dict[str, int]]:
        sizes = build.sizes
        state = sizes.meter + CHANNELS * sizes.channel + PACKET_BYTES
        decoding = [Call(Kind.LOAD, BUILT_IN)]
        decoding += [Call(Kind.DECODE, (*counted(n), at, 0)) for n, at in self._alone.uplinks]

        def figures(cost: Cost, calls: Sequence[str], ram_bytes: int) -> dict[str, int]:
            instructions = sum(each.total() for each in cost.instructions)
            return {
                "instructions_a_reading": instructions // (CHANNELS * READINGS),
                "flash_bytes": build.flash_bytes(*calls),
                "ram_bytes": ram_bytes + cost.stack_bytes,
            }

        alone = build.cost(self._alone.script.calls, self._alone_from)
        after = build.cost(self._after.script.calls, self._after_from)
        decoder_state = sizes.model + sizes.decoded + PACKET_BYTES
        return {
            "packets": figures(alone, _METER_CALLS, state),
            "packets_with_context": figures(after, _CONTEXT_CALLS, state + CHANNELS * sizes.sent),
            "packet_decoder": figures(build.cost(decoding, 1), _DECODER_CALLS, decoder_state),
        }
