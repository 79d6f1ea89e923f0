"""A core's ports, for whatever is built around it."""

import re
from dataclasses import dataclass
from typing import Any, Self

from amaranth import signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.base.errors import MeterpressError
from meterpress.rtl import streams
from meterpress.rtl.verilog import External

PROBE_BITS = 32


def layer_probes(lanes: int) -> wiring.Signature:
    """Each lane has a valid bit and a signed word, for an accumulator and for a layer's output."""
    valid, words = Out(lanes), Out(signed(PROBE_BITS * lanes))
    return wiring.Signature(
        {"sum_valid": valid, "sum": words, "output_valid": valid, "output": words}
    )


@dataclass(frozen=True)
class Ports:
    """Of the module `name`. `exact` adds those for exact frames, and `probes` counts lanes.

    Without a classifier `result` is never valid, and a core with its model in ROM ignores `image`.
    """

    name: str
    exact: bool
    probes: int

    @classmethod
    def in_verilog(cls, text: str) -> Self:
        if not (name := re.search(r"^module (\w+_core)\b", text, re.MULTILINE)):
            raise MeterpressError("the Verilog has no module whose name ends in _core")
        lanes = re.search(r"output \[(\d+):0\] probe_sum_valid;", text)
        return cls(name[1], "exact_size" in text, int(lanes[1]) + 1 if lanes else 1)

    @property
    def signature(self) -> wiring.Signature:
        inputs = {"input_valid": Out(1), "input": Out(signed(PROBE_BITS))}
        members = {
            "reading": In(streams.READINGS),
            "frame": Out(streams.BYTES),
            "result": Out(streams.RESULTS),
            "image": In(streams.IMAGE),
            "loaded": Out(1),
            "model_id": Out(32),
            "build_id": Out(32),
            "probe": Out(wiring.Signature({**inputs, **layer_probes(self.probes).members})),
        }
        if self.exact:
            members |= {"mode": In(streams.MODE), "exact_size": Out(16)}
        return wiring.Signature(members)

    def instance(self, reset: Any = 0) -> Any:
        """The core's Verilog module, as a component. It is also reset while `reset` is high."""
        return External(self.signature, self.name, reset)


@dataclass(frozen=True)
class Outline(Ports):
    """The ports, and what flows through them. A core without sketches has 0 `sketch_bytes`."""

    length: int
    sketch_bytes: int
    classes: int
