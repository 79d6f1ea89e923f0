"""What the exact encoder's templates are filled with: the format's constants, and a predictor."""

import numpy as np

from meterpress.base.errors import MeterpressError
from meterpress.codec.exact import fitting, header, lattice, range_coder
from meterpress.hls.c.layers import array
from meterpress.hls.c.program import Row, program_source
from meterpress.quant.exact import mixture, spec
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.layers import Layer, Network

# The row of symbols is moved back to the top of its buffer after this many slots.
_SLIDES = 32
# The entries of the table of logarithms, for a processor that cannot count leading zeros.
_LOGARITHMS = 128
# As meterpress_network.h takes them: inputs come in fours, and portable weights have an offset.
_GROUP, _OFFSET, _LARGEST_INPUT = 4, 128, 255


def exact_values(predictor: Predictor, period: int) -> dict[str, object]:
    """The reference encoder's constants keep their names, in lower case."""
    own, row = predictor.spec, Row.of(predictor.spec, period)
    constants = {
        name.lower(): value
        for module in (spec, mixture, range_coder, header, lattice, fitting)
        for name, value in vars(module).items()
        if name.isupper() and isinstance(value, int)
    }
    widths = [size + -size % _GROUP for size in predictor.network.sizes[:-1]]
    candidates, steps = program_source(own, row, widths[0])
    weights, calls = _network_source(predictor.network, widths)
    return constants | {
        "bound": predictor.bound,
        "depth": own.depth(period),
        "centres": len(own.centres),
        "averages": sum(step.op == spec.Op.AVERAGE for step in own.program),
        "matches": max(own.matches, 1),
        "least_factor": min((each.factor for each in own.candidates), default=1),
        "stretches": ", ".join(
            f"{{{n.start}, {row.place(n.start)}, {len(n)}}}" for n in row.stretches
        ),
        "places": len(row.ages),
        "slides": min(_SLIDES, period),
        "logarithms": _LOGARITHMS,
        "widest": max(widths),
        "tables": "\n".join([*candidates, weights]),
        "program": "".join(f"    {line}\n" if line else "\n" for line in [*steps, "", *calls]),
    }


def _network_source(network: Network, widths: list[int]) -> tuple[str, list[str]]:
    """The tables of each path, and the lines that run the layers on `features`."""
    logarithms = [0] + [
        8 * (n.bit_length() - 2) + (n << 4 >> n.bit_length()) for n in range(1, _LOGARITHMS)
    ]
    simd, portable = "", array("const uint8_t meterpress_logarithms", logarithms)
    calls, inputs = [], "features"
    sizes = zip(network.layers, widths, [*widths[1:], network.sizes[-1]], strict=True)
    for number, (layer, width, neurons) in enumerate(sizes, start=1):
        if layer.output.signed or layer.output.high > _LARGEST_INPUT:
            raise MeterpressError("the C takes a predictor with activations of up to 8 bits")
        tables = _words(layer, width, neurons)
        simd += array(f"static const uint32_t layer_{number}", tables[0])
        portable += array(f"static const uint32_t layer_{number}", tables[1])
        outputs = "next->outputs" if layer is network.layers[-1] else f"hidden_{number}"
        if layer is not network.layers[-1]:
            calls.append(f"ALIGNED int16_t {outputs}[{neurons}];")
        rest = f"{outputs}, {neurons}, {layer.shift}, {layer.output.high}"
        calls.append(f"run_layer(layer_{number}, {inputs}, {width}, {rest});")
        inputs = outputs
    return f"#if SIMD\n{simd}#else\n{portable}#endif\n", calls


def _words(layer: Layer, width: int, neurons: int) -> list[list[str]]:
    """A layer padded with zeros to that size, as the SIMD path and the portable one read it."""
    spare = 0, neurons - layer.outputs
    weights = np.pad(layer.weights.astype(np.int64), (spare, (0, width - layer.inputs)))
    biases = np.pad(layer.bias.astype(np.int64) + max(layer.half - 1, 0), spare)
    by_inputs = weights[:, ::2] & 0xFFFF | weights[:, 1::2] << 16
    by_neurons = weights[::2] + _OFFSET | weights[1::2] + _OFFSET << 16
    tables = np.c_[biases, by_inputs], np.c_[biases.reshape(-1, 2), by_neurons]
    return [[f"0x{word:08x}" for word in (table & 0xFFFFFFFF).ravel()] for table in tables]
