"""Networks as C, with their weights packed as templates/meterpress_layer.h describes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from meterpress.quant.bands import Bands
from meterpress.quant.layers import Layer, Network

# Inputs per iteration of the inner loop. 12 divides a day's readings at every usual interval.
BLOCK = 12
_WORD_BITS = 16
_MOST_FIELDS = 4


def array(declaration: str, values: Sequence[object]) -> str:
    width = max(len(str(value)) for value in values) + 2
    count = max(96 // width, 1)
    rows = (values[first : first + count] for first in range(0, len(values), count))
    body = "".join(f"    {', '.join(map(str, row))},\n" for row in rows)
    return f"{declaration}[{len(values)}] = {{\n{body}}};\n"


def fields_per_word(networks: Sequence[Network]) -> int:
    """The most neurons whose weights can share a 16-bit word, in every layer, without overflow."""
    layers = [layer for network in networks for layer in network.layers]
    return next(
        fields
        for fields in range(_MOST_FIELDS, 0, -1)
        if all(_fits(layer, fields) for layer in layers)
    )


def _fits(layer: Layer, fields: int) -> bool:
    largest_input = max(-layer.input.low, layer.input.high)
    largest_sum = np.abs(_scaled_fields(layer, fields)).sum(axis=2).max() * largest_input
    return layer.weight.bits <= _WORD_BITS // fields and largest_sum < 1 << 31


def _scaled_fields(layer: Layer, fields: int) -> NDArray[np.int64]:
    """Indexed by row, field and input; a word is the sum over its fields."""
    bits, place = _WORD_BITS // fields, np.arange(fields)[:, None]
    whole_rows = np.pad(layer.weights.astype(np.int64), ((0, -layer.outputs % fields), (0, 0)))
    offsets = np.where(place < fields - 1, 1 << bits - 1, 0)
    return (whole_rows.reshape(-1, fields, layer.inputs) + offsets) << bits * place


def network_source(name: str, sections: Sequence[Network], fields: int) -> str:
    """The layers' constants, and the function `meterpress_<name>` that runs one section."""
    parts, body = [], []
    for number, layer in enumerate(sections[0].layers[:-1], start=1):
        body.append(f"ALIGNED int16_t hidden_{number}[PADDED({layer.outputs})];")
    body += ["meterpress_same_model();", "switch (section) {"]
    for section, network in enumerate(sections):
        body.append(f"case {section}:" if section else "default:")
        inputs = "inputs"
        for number, layer in enumerate(network.layers, start=1):
            own = f"{name}{section or ''}_{number}"
            parts.append(_layer_source(own, layer, fields))
            outputs = "outputs" if number == len(network.layers) else f"hidden_{number}"
            body.append(f"    run_layer(&{own}, {inputs}, {outputs});")
            last = number == len(network.layers)
            body.append("    break;" if last else f"    pad({outputs}, {layer.outputs});")
            inputs = outputs
    heading = f"void meterpress_{name}(int section, const int16_t *inputs, int16_t *outputs) {{\n"
    return "\n".join([*parts, heading + "".join(f"    {line}\n" for line in [*body, "}"]) + "}\n"])


def _layer_source(name: str, layer: Layer, fields: int) -> str:
    used = np.pad(layer.weights != 0, ((0, -layer.outputs % fields), (0, 0)))
    bands = Bands.of(np.asarray(used.reshape(-1, fields, layer.inputs).any(axis=1)), BLOCK)
    words = bands.take(_scaled_fields(layer, fields).sum(axis=1))
    arrays = {
        "weights": ("ALIGNED int16_t", words.ravel()),
        "biases": ("int32_t", layer.bias.astype(np.int64) + max(layer.half - 1, 0)),
    }
    if bands.firsts is not None:
        arrays["firsts"] = "uint16_t", bands.firsts * BLOCK
    if layer.table is not None:
        part, kind = ("slopes", "int8_t") if layer.activation == "prelu" else ("table", "uint8_t")
        arrays[part] = kind, layer.table
    members = {part: f"{name}_{part}" for part in arrays} | {
        "inputs": layer.inputs if bands.firsts is None else bands.span * BLOCK,
        "outputs": layer.outputs,
        "shift": layer.shift,
        "low": layer.rounded.low,
        "high": layer.rounded.high,
    }
    source = ""
    for part, (kind, values) in arrays.items():
        source += array(f"static const {kind} {name}_{part}", values.tolist())
    fields_source = "".join(f"    .{member} = {value},\n" for member, value in members.items())
    return f"{source}static const layer {name} = {{\n{fields_source}}};\n"
