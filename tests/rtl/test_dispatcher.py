"""The queues, and the dispatcher between a streamed core's paths."""

import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, connect, flipped
from stalls import check, framed

from meterpress.rtl import streams
from meterpress.rtl.dispatcher import Dispatcher
from meterpress.rtl.queues import Buffer, Queue

LENGTH = 4


@pytest.mark.parametrize("make", [lambda: Buffer(8), lambda: Queue(8, 2), lambda: Queue(8, 20)])
def test_a_queue_keeps_its_values_in_order(make):
    check(make(), {"inputs": range(200)}, {"outputs": list(range(200))})


class Scripted(wiring.Component):
    """A dispatcher whose modes and readings come in the order of one stream."""

    def __init__(self):
        self.dispatcher = Dispatcher(LENGTH)
        self.inner = dict(self.dispatcher.signature.members)
        del self.inner["readings"], self.inner["mode"]
        super().__init__({"script": In(streams.stream_of(word=33, is_mode=1)), **self.inner})

    def elaborate(self, platform):
        m, script = Module(), self.script
        m.submodules.dispatcher = dispatcher = self.dispatcher
        for name in self.inner:
            connect(m, flipped(getattr(self, name)), getattr(dispatcher, name))
        for port, is_mode in ((dispatcher.readings, 0), (dispatcher.mode, 1)):
            m.d.comb += port.payload.eq(script.payload.word)
            with m.If(script.payload.is_mode == is_mode):
                m.d.comb += [port.valid.eq(script.valid), script.ready.eq(port.ready)]
        return m


def test_windows_reach_their_path_and_frames_keep_their_order():
    random, script = np.random.default_rng(0), []
    expects = {"frame": [], "sketch_readings": [], "exact_readings": [], "exact_mode": []}
    sends = {"script": script, "sketch_frame": [], "exact_frame": []}
    for number in range(90):
        path, missing = random.choice(["sketch", "exact"]), random.random(LENGTH) < 0.6
        if path == "exact":
            script.append({"word": number, "is_mode": 1})
            expects["exact_mode"].append({"max_error": number, "exact_total": 0})
        script += [{"word": number | int(each) << 32, "is_mode": 0} for each in missing]
        expects[f"{path}_readings"] += [{"value": number, "missing": n} for n in missing]
        if not missing.all():
            frame = framed([[number] * random.integers(1, 12)])
            sends[f"{path}_frame"] += frame
            expects["frame"] += frame
    check(Scripted(), sends, expects)
