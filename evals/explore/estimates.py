"""A design's logic, memory and cycles, without synthesis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from meterpress.boards.definitions import board_called
from meterpress.codec.sketch.header import widest_total
from meterpress.evals.explore.streamed_estimates import streamed_luts, streamed_memories
from meterpress.quant.model import Model
from meterpress.rtl.contents import Options, layers_of, words_per_neuron
from meterpress.rtl.exact.microcode.instructions import INSTRUCTION, VARIABLES
from meterpress.rtl.exact.microcode.program import plan_for
from meterpress.rtl.exact.ports import WORD, largest_frame
from meterpress.rtl.exact.schedule import Schedule
from meterpress.rtl.exact.window import first_variable
from meterpress.rtl.folding import expected_cycles
from meterpress.rtl.layout import Layout


@dataclass(frozen=True)
class Fabric:
    """An FPGA family's costs. A term costs `scale` times its iCE40 cells, unless it is in `own`.

    `blocks` lists a block RAM's shapes as (depth, width). Yosys uses block RAM for a memory that
    fills more than `least_ram` bits of each block, or `least_rom` bits if it is never written.
    """

    blocks: tuple[tuple[int, int], ...]
    least_ram: int
    least_rom: int
    cells_a_lut: float
    """In a streamed core, for each 6-input LUT."""
    bridge: int
    """The cells that join a streamed core to its board."""
    scale: float = 1
    own: Mapping[str, float] = field(default_factory=dict)


_ROM, _RAM, _PRODUCTS = "bits of ROM in logic", "16 bits of RAM in logic", "weight bits"
_18K = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1))
# By the toolchain's name for the family's logic cells.
FABRICS = {
    "ICESTORM_LC": Fabric(((256, 16), (512, 8), (1024, 4), (2048, 2)), 63, 1024, 1.82, 300),
    "TRELLIS_COMB": Fabric(
        _18K, 1400, 2048, 2.2, 300, 1.04, {_PRODUCTS: 28.6, _ROM: 0.071, _RAM: 0.96}
    ),
    "LUT4": Fabric(_18K, 128, 2048, 1.29, 300, 0.99, {_ROM: 0.066}),
    "luts": Fabric(_18K, 2600, 8192, 1, 900, 0.76, {"fixed": 845, _ROM: 0.035}),
}
# iCE40 cells for each of `terms`; `make bench ONLY=estimates` fits them afresh.
CELLS = {
    "fixed": 296,
    "sketch": 700,
    "exact": 2450,
    "classifier": 220,
    "loadable": 378,
    "loadable exact": 64,
    _PRODUCTS: 22.5,
    _ROM: 0.0975,
    _RAM: 0,
    "block RAMs": 7.9,
}


@dataclass(frozen=True)
class Estimate:
    logic: int
    block_rams: int
    cycles: int


def fabric_of(board: str) -> Fabric:
    return FABRICS[board_called(board).toolchain.logic]


def estimate(model: Model, options: Options, board: str) -> Estimate:
    layout, fabric = Layout.of(model, options), fabric_of(board)
    memories = streamed_memories(layout) if options.cycles else _memories(layout)
    fifos = [(depth, width, False) for depth, width in board_called(board).bus.fifos]
    blocks = sum(_blocks(fabric, *each) for each in (*memories, *fifos))
    return Estimate(estimated_logic(layout, board), blocks, expected_cycles(layout))


def estimated_logic(layout: Layout, board: str) -> int:
    fabric = fabric_of(board)
    if layout.contents.options.cycles:
        return round(fabric.cells_a_lut * streamed_luts(layout) + fabric.bridge)
    costs = {name: fabric.own.get(name, fabric.scale * cost) for name, cost in CELLS.items()}
    return round(sum(costs[name] * count for name, count in terms(layout, fabric).items()))


def terms(layout: Layout, fabric: Fabric) -> dict[str, float]:
    """Of a shared core."""
    model, contents = layout.model, layout.contents
    options, ice40 = contents.options, FABRICS["ICESTORM_LC"]
    predictor = [model.predictor.network] if contents.exact and model.predictor else []
    layers = layers_of([*model.networks.values(), *predictor])
    memories = [*_memories(layout)]
    in_logic = [each for each in memories if not _blocks(fabric, *each)]
    return {
        "fixed": 1,
        "sketch": model.sketch is not None,
        "exact": contents.exact,
        "classifier": model.classifier is not None,
        "loadable": not options.rom,
        "loadable exact": contents.exact and not options.rom,
        _PRODUCTS: options.lanes * max(layer.weight.bits for layer in layers),
        _ROM: sum(depth * width for depth, width, rom in in_logic if rom),
        _RAM: sum(-(-depth // 16) * width for depth, width, rom in in_logic if not rom),
        "block RAMs": sum(_blocks(ice40, *each) for each in memories),
    }


def _memories(layout: Layout) -> Iterator[tuple[int, int, bool]]:
    """Of a shared core: each memory's depth and width, and whether it is ROM."""
    model, contents = layout.model, layout.contents
    lanes, rom = contents.options.lanes, contents.options.rom
    for table in contents.tables.values():
        varying = reduce(or_, (word ^ table.words[0] for word in table.words)).bit_count()
        # Synthesis drops a ROM's constant bits.
        yield len(table.words), max(varying, 1) if rom else table.layout.size, rom
    length, networks = model.grid.length, list(model.networks.values())
    if contents.exact and model.predictor:
        networks.append(model.predictor.network)
        yield first_variable(length) + VARIABLES, widest_total(length) + 1, False
        yield len(plan_for(length).words), INSTRUCTION.size, True
        yield len(Schedule(model.predictor.spec, length).memory), WORD.width, False
        yield largest_frame(length) + 1, 8, False
    else:
        yield length, 33, False
    words = max(words_per_neuron(layer, lanes) for layer in layers_of(networks))
    yield 2 << (words - 1).bit_length(), 8 * lanes, False


def _blocks(fabric: Fabric, depth: int, width: int, rom: bool) -> int:
    """The block RAMs that a memory takes, or 0 if it goes into logic."""
    # The slices of a deep ROM may lie side by side in one block.
    slices = [(-(-depth // deep), wide) for deep, wide in fabric.blocks]
    count = min(-(-n * width // wide) if rom else n * -(-width // wide) for n, wide in slices)
    return count if depth * width > count * (fabric.least_rom if rom else fabric.least_ram) else 0
