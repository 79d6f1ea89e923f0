"""A streamed core's logic and memories, without synthesis."""

from collections.abc import Iterator
from typing import Any

from amaranth import Shape
from amaranth.hdl import Fragment, MemoryInstance

from meterpress.rtl.layout import Layout
from meterpress.rtl.streamed_core import StreamedCore

# 6-input LUTs for each of `terms`, from Yosys's counts of components and of whole cores.
LUTS = {
    "networks": 1,
    "layers": 60,
    "loadable": 200,
    "serial sketch parts": 305,
    "fast sketch parts": 475,
    "serial planner and coder": 1370,
    "passes": 2700,
    "coders": 600,
    "search lanes": 100,
    "matches of all search lanes": 100,
    "feature units": 175,
    "mixture": 260,
    "mixture lanes": 405,
}


def streamed_luts(layout: Layout) -> float:
    return sum(LUTS[name] * count for name, count in terms(layout).items())


def terms(layout: Layout) -> dict[str, float]:
    counts: dict[str, float] = {"loadable": not layout.contents.options.rom}
    networks = []
    if sketch := layout.sketch:
        networks += sketch.networks
        counts["serial sketch parts"] = len(sketch.serial)
        counts["fast sketch parts"] = 1 + len(sketch.networks) - len(sketch.serial)
    if exact := layout.exact:
        prediction = exact.prediction
        networks.append(prediction.network)
        counts["passes" if exact.coders else "serial planner and coder"] = 1
        counts["coders"] = exact.coders
        counts["search lanes"] = lanes = len(prediction.features.lanes)
        counts["matches of all search lanes"] = lanes * prediction.features.pruned.matches
        counts["feature units"] = sum(map(len, prediction.features.units.values()))
        counts["mixture"], counts["mixture lanes"] = 1, prediction.mixture.lanes
    foldings = [each for network in networks for each in network.foldings]
    return counts | {"networks": sum(each.cost for each in foldings), "layers": len(foldings)}


def streamed_memories(layout: Layout) -> Iterator[tuple[int, int, bool]]:
    """Each memory's depth and width, and whether it is ROM. This elaborates the core."""
    return _memories_in(Fragment.get(StreamedCore(layout), platform=None))


def _memories_in(fragment: Any) -> Iterator[tuple[int, int, bool]]:
    if isinstance(fragment, MemoryInstance):
        memory, is_rom = fragment._data, not fragment._write_ports
        # A block RAM cannot be read without a clock.
        if all(port._domain != "comb" for port in fragment._read_ports):
            for _ in fragment._read_ports:
                yield memory.depth, Shape.cast(memory.shape).width, is_rom
    for part, *_ in fragment.subfragments:
        yield from _memories_in(part)
