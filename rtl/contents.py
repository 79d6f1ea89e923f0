"""A model's weights, tables and settings, laid out as the cores hold them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from amaranth import signed
from amaranth.lib import data
from numpy.typing import NDArray

from meterpress.base.errors import MeterpressError
from meterpress.base.prefixes import PREFIX, check_prefix
from meterpress.quant.bands import Bands
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.layers import LARGEST_SHIFT, SLOPE, Layer, Network
from meterpress.quant.model import Model

DEFAULT_LANES = 4
MOST_LANES = 64
# Raise this when the cores' ports, their behaviour or the load image's layout change.
REVISION = 3


@dataclass(frozen=True)
class Options:
    """`lanes` multipliers work at once. With `rom`, the model cannot be replaced at run time."""

    lanes: int = DEFAULT_LANES
    rom: bool = False
    sketch_only: bool = field(default=False, repr=False)
    """Leaves the exact encoder out. Not in `repr`, since `build_id` sees it in the shape."""
    exact_only: bool = field(default=False, repr=False)
    """Leaves the sketch and the classifier out."""
    cycles: int | None = None
    """The budget of a streamed core, which has no `lanes`. See `folding.folded`."""
    dsps: bool = False
    """Whether a streamed core's networks multiply in DSP blocks."""
    prefix: str = field(default=PREFIX, repr=False)
    """Starts the name of each module and source file."""

    def __post_init__(self) -> None:
        if not 1 <= self.lanes <= MOST_LANES:
            raise MeterpressError(f"--lanes must be from 1 to {MOST_LANES}, not {self.lanes}")
        if self.sketch_only and self.exact_only:
            raise MeterpressError("--sketch-only and --exact-only leave nothing; give one of them")
        if self.dsps and self.cycles is None:
            raise MeterpressError("--dsps needs --cycles")
        check_prefix(self.prefix)

    @property
    def speed(self) -> dict[str, Any]:
        """Whichever of `lanes` and `cycles` applies."""
        return {"cycles": self.cycles} if self.cycles else {"lanes": self.lanes}

    @property
    def core_name(self) -> str:
        return f"{self.prefix}_core"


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
    """Phrases that describe what another model must share to be loaded into the same core."""
    spans: list[int] = field(default_factory=list)
    """For each layer, how many memory words of weights a neuron has."""
    side_network: bool = False
    """Whether the last network runs on demand, between the others' turns, on its own weights."""
    banks: int = 1
    banked: set[str] = field(default_factory=set)
    """The tables and settings with one bank per section. A table's banks are interleaved."""

    def add_banked(self, name: str, tables: Sequence[Table]) -> None:
        words = zip(*(table.words for table in tables), strict=True)
        self.tables[name] = Table(tables[0].layout, [word for each in words for word in each])
        self.banked.add(name)

    @property
    def exact(self) -> bool:
        """Whether the core makes exact frames."""
        return "bound" in self.settings

    @property
    def build_id(self) -> int:
        digest = hashlib.sha256(repr((REVISION, self.options, self.shape)).encode())
        return int(digest.hexdigest()[:8], 16)

    @property
    def model_id(self) -> int:
        return self.settings["model_id"][1]


def main_networks(model: Model) -> dict[str, Network]:
    """The networks of the sketch and its class or, for a model without a sketch, the predictor."""
    return model.networks if model.sketch else {"predictor": required_predictor(model).network}


def required_predictor(model: Model) -> Predictor:
    if model.predictor is None:
        raise MeterpressError(
            "this model is from an earlier release, and its exact frames can only be decoded; "
            "train it again"
        )
    return model.predictor


def part_in_core(model: Model, options: Options) -> Model:
    """The model without what the options leave out."""
    if options.exact_only:
        return Model(model.grid, model.tag, predictor=required_predictor(model))
    if not options.sketch_only:
        return model
    if model.sketch is None:
        raise MeterpressError(
            "a --sketch-only design needs a model with a sketch; train without --exact-only"
        )
    return replace(model, predictor=None)


def exported_networks(model: Model) -> dict[str, Network]:
    """The main networks and each further section's encoder, by the names of their folders."""
    return model.encoders | main_networks(model)


def layers_of(networks: Sequence[Network]) -> list[Layer]:
    return [layer for network in networks for layer in network.layers]


def layer_shape(layer: Layer) -> str:
    return (
        f"{layer.inputs} to {layer.outputs} {layer.activation} with {layer.weight.bits}-bit "
        f"weights, {layer.input.bits} bits in and {layer.output.bits} out"
    )


def words_per_neuron(layer: Layer, lanes: int) -> int:
    return -(-layer.inputs // lanes)


def engine_contents(
    networks: Sequence[Network],
    options: Options,
    later_banks: Sequence[Sequence[Network]] = (),
    predictor: Network | None = None,
) -> Contents:
    """`networks` run in turn, and `predictor` on demand. `later_banks` are further sections."""
    side = [predictor] if predictor else []
    in_turn = len(layers_of(networks))
    banks = [layers_of([*each, *side]) for each in (networks, *later_banks)]
    contents = Contents(options, banks=len(banks), side_network=bool(side))
    by_layer = list(zip(*banks, strict=True))
    firsts = _add_weights(contents, "weights", by_layer[:in_turn])
    if predictor:
        own = _add_weights(contents, "predictor_weights", [[each] for each in predictor.layers])
        contents.banked.remove("predictor_weights")
        firsts = np.hstack([firsts, own.repeat(len(banks), axis=0)])
    accumulator = max(
        layer.accumulator_bits if options.rom else layer.widest_accumulator_bits
        for layers in banks
        for layer in layers
    )
    contents.add_banked("neurons", [_neurons(layers, accumulator) for layers in banks])
    if firsts.any():
        bits = max(words_per_neuron(each, options.lanes) for each in banks[0]).bit_length()
        contents.add_banked("firsts", [Table.plain(bits, each) for each in firsts])
    for index, layers in enumerate(by_layer):
        bits = LARGEST_SHIFT.bit_length()
        shifts = sum(layer.shift << bits * bank for bank, layer in enumerate(layers))
        contents.settings[f"shift{index}"] = bits * len(banks), shifts
        contents.banked.add(f"shift{index}")
        if layers[0].activation == "sigmoid":
            tables = [Table.plain(each.output.bits, np.asarray(each.table)) for each in layers]
            contents.add_banked(f"sigmoid{index}", tables)
    for network in (*networks, *side):
        contents.shape += map(layer_shape, network.layers)
        contents.shape[-1] += ", the last of its network"
    if contents.spans != [words_per_neuron(each, options.lanes) for each in banks[0]]:
        contents.shape.append(f"bands of {contents.spans} words")
    return contents


def _add_weights(
    contents: Contents, name: str, by_layer: Sequence[Sequence[Layer]]
) -> NDArray[np.int64]:
    """Returns, by bank, the first word of inputs that each neuron reads."""
    lanes, banks = contents.options.lanes, len(by_layer[0])
    rows, firsts = [], []
    for layers in by_layer:
        weights = np.concatenate([layer.weights for layer in layers])
        bands = Bands.of(weights != 0, lanes)
        contents.spans.append(bands.span)
        rows.append(bands.take(weights).reshape(banks, -1, lanes))
        firsts.append(np.zeros(len(weights), np.int64) if bands.firsts is None else bands.firsts)
    bits = max(layers[0].weight.bits for layers in by_layer)
    fields = np.concatenate(rows, axis=1).astype(object) & (1 << bits) - 1
    words = (fields << bits * np.arange(lanes).astype(object)).sum(axis=2)
    layout = data.ArrayLayout(signed(bits), lanes)
    contents.add_banked(name, [Table(layout, each.tolist()) for each in words])
    return np.hstack([each.reshape(banks, -1) for each in firsts])


def _neurons(layers: Sequence[Layer], accumulator: int) -> Table:
    # With half a step in the bias, rounding is a shift and the clearing of one bit on a tie.
    starts = np.concatenate([layer.bias.astype(np.int64) + layer.half for layer in layers])
    slopes = [np.asarray(n.table if n.activation == "prelu" else [0] * n.outputs) for n in layers]
    fields = {"start": signed(accumulator)}
    if any(layer.activation == "prelu" for layer in layers):
        fields["slope"] = signed(SLOPE.bits)
    return Table.of(data.StructLayout(fields), start=starts, slope=np.concatenate(slopes))
