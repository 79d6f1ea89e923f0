"""A model's numbers, laid out as the cores hold them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from amaranth import signed
from amaranth.lib import data
from numpy.typing import NDArray

from meterpress.codec.header import LARGEST_SKETCH, LARGEST_TOTAL_EXTRA
from meterpress.quant.layers import LARGEST_SHIFT, SLOPE, Layer, Network
from meterpress.quant.model import MAGNITUDE_BITS, TAG_BITS, Model
from meterpress.quant.softmax import ENTRY
from meterpress.quant.storage import model_hash
from meterpress.readings.errors import MeterpressError

DEFAULT_LANES = 4
MOST_LANES = 64
# Raise this when the cores' ports, their behaviour or the load image's layout change.
REVISION = 1


@dataclass(frozen=True)
class Options:
    """`lanes` multipliers work at once. With `rom`, the model cannot be replaced at run time."""

    lanes: int = DEFAULT_LANES
    rom: bool = False
    xilinx: bool = field(default=False, repr=False)
    """Fits ROMs to the 7 series' block RAMs. It changes no behaviour, and so not `build_id`."""

    def __post_init__(self) -> None:
        if not 1 <= self.lanes <= MOST_LANES:
            raise MeterpressError(f"--lanes must be from 1 to {MOST_LANES}, not {self.lanes}")


@dataclass(frozen=True)
class Table:
    """A memory's words, as raw bits."""

    layout: data.Layout
    words: list[int]

    @classmethod
    def of(cls, layout: data.StructLayout, **columns: NDArray[np.integer | np.bool_]) -> Self:
        packed = sum(
            (columns[name].astype(np.int64) & (1 << part.width) - 1) << part.offset
            for name, part in layout
        )
        return cls(layout, np.asarray(packed).tolist())

    @classmethod
    def plain(cls, bits: int, values: NDArray[np.integer]) -> Self:
        return cls.of(data.StructLayout({"value": bits}), value=values)


@dataclass
class Contents:
    """Memories, and settings as (bits, value), by name."""

    options: Options
    tables: dict[str, Table] = field(default_factory=dict)
    settings: dict[str, tuple[int, int]] = field(default_factory=dict)
    shape: list[str] = field(default_factory=list)
    """In words, what another model must share to be loaded into the same core."""

    @property
    def build_id(self) -> int:
        digest = hashlib.sha256(repr((REVISION, self.options, self.shape)).encode())
        return int(digest.hexdigest()[:8], 16)

    @property
    def model_id(self) -> int:
        return self.settings["model_id"][1]


def layers_of(networks: Sequence[Network]) -> list[Layer]:
    return [layer for network in networks for layer in network.layers]


def words_a_neuron(layer: Layer, lanes: int) -> int:
    return -(-layer.inputs // lanes)


def engine_contents(networks: Sequence[Network], options: Options) -> Contents:
    layers, lanes = layers_of(networks), options.lanes
    contents = Contents(options)
    bits = max(layer.weight.bits for layer in layers)
    rows = np.concatenate(
        [
            np.pad(layer.weights, ((0, 0), (0, -layer.inputs % lanes))).reshape(-1, lanes)
            for layer in layers
        ]
    )
    fields = rows.astype(object) & (1 << bits) - 1
    words = (fields << bits * np.arange(lanes).astype(object)).sum(axis=1)
    contents.tables["weights"] = Table(data.ArrayLayout(signed(bits), lanes), words.tolist())

    # With half a step in the bias, rounding is a shift and the clearing of one bit on a tie.
    starts = np.concatenate([layer.bias.astype(np.int64) + layer.half for layer in layers])
    slopes = [
        np.asarray(layer.table)
        if layer.activation == "prelu"
        else np.zeros(layer.outputs, np.int16)
        for layer in layers
    ]
    accumulator = max(
        layer.accumulator_bits if options.rom else layer.widest_accumulator_bits for layer in layers
    )
    sloped = any(layer.activation == "prelu" for layer in layers)
    neuron = data.StructLayout(
        {"start": signed(accumulator), **({"slope": signed(SLOPE.bits)} if sloped else {})}
    )
    contents.tables["neurons"] = Table.of(neuron, start=starts, slope=np.concatenate(slopes))

    for index, layer in enumerate(layers):
        contents.settings[f"shift{index}"] = LARGEST_SHIFT.bit_length(), layer.shift
        if layer.activation == "sigmoid":
            assert layer.table is not None
            contents.tables[f"sigmoid{index}"] = Table.plain(layer.output.bits, layer.table)
    for network in networks:
        contents.shape += [
            f"{layer.inputs} to {layer.outputs} {layer.activation} with {layer.weight.bits}-bit "
            f"weights, {layer.input.bits} bits in and {layer.output.bits} out"
            for layer in network.layers
        ]
        contents.shape[-1] += ", the last of its network"
    return contents


def core_contents(model: Model, options: Options) -> Contents:
    sketch = model.sketch
    contents = engine_contents(list(model.networks.values()), options)
    contents.tables["curve"] = Table.plain(8, sketch.curve)
    bits = sketch.encoder.output.bits
    contents.tables["latents"] = Table.of(
        data.StructLayout({"top": bits, "fill": bits, "opens": 1, "width": 4}),
        top=sketch.levels - 1,
        fill=sketch.fill,
        opens=sketch.groups.opens,
        width=sketch.groups.width,
    )
    if classifier := model.classifier:
        # The sum is at least 1, so the exponentials fit below the first inverse that is read.
        exp, inverse = classifier.softmax.exp, classifier.softmax.inverse
        both = np.concatenate([exp, inverse[len(exp) :]])
        contents.tables["softmax"] = Table.plain(ENTRY.bits, both)
    contents.settings |= {
        "tag": (TAG_BITS, model.tag),
        "size": (LARGEST_SKETCH.bit_length(), sketch.framing.size),
        "first_exponent": (MAGNITUDE_BITS - 1, sketch.framing.first_exponent),
        "total_extra": (LARGEST_TOTAL_EXTRA.bit_length(), sketch.framing.total_extra),
        "model_id": (32, int(model_hash(model)[:8], 16)),
    }
    return contents
