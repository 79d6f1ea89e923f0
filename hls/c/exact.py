"""What the exact encoder's templates are filled with: the format's constants, and a predictor."""

from types import ModuleType

import numpy as np

from meterpress.base.arrays import Longs
from meterpress.base.errors import MeterpressError
from meterpress.codec.exact import energy, fitting, header, lattice, range_coder
from meterpress.hls.c.layers import array
from meterpress.hls.c.program import Row, by_factor, program_source
from meterpress.quant.exact import mixture, spec
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.layers import Network

# The row of symbols is moved back to the top of its buffer after this many slots.
_SLIDES = 32
# This many differences have their logarithms in a table.
_TABULATED = 256
# As meterpress_network.h takes them, a layer's inputs are bytes, and come in fours.
_LARGEST_INPUT, _INPUTS_AT_ONCE = 255, 4


def constants_of(*modules: ModuleType) -> dict[str, object]:
    """The reference encoder's constants keep their names, in lower case."""
    return {
        name.lower(): value
        for module in modules
        for name, value in vars(module).items()
        if name.isupper() and isinstance(value, int)
    }


def format_values() -> dict[str, object]:
    constants = constants_of(spec, mixture, range_coder, header, lattice, energy, fitting)
    eighths = range(mixture.HIGHEST_WEIGHT + 1)
    weights = (8 + n % 8 << n // 8 >> mixture.WEIGHT_SHIFT for n in eighths)
    return constants | {"weights": ", ".join(map(str, weights))}


def exact_values(predictor: Predictor, period: int) -> dict[str, object]:
    own, row = predictor.spec, Row.of(predictor.spec, period)
    widths = [size + -size % _INPUTS_AT_ONCE for size in predictor.network.sizes[:-1]]
    candidates, steps = program_source(own, row, widths[0])
    weights, calls = _network_source(predictor.network, widths)
    least_factor = min(factor for factor, _ in by_factor(own))
    return format_values() | {
        "bound": predictor.bound,
        "depth": own.depth(period),
        "centres": len(own.centres),
        "any_centre": int(_may_leave_the_symbols(own)),
        "averages": sum(step.op == spec.Op.AVERAGE for step in own.program),
        "matches": max(own.matches, 1),
        "least_factor": least_factor,
        "reach_shift": least_factor.bit_length() + 1,
        "stretches": ", ".join(
            f"{{{n.start}, {row.place(n.start)}, {len(n)}}}" for n in row.stretches
        ),
        "places": len(row.ages),
        "slides": min(_SLIDES, period),
        "tabulated": _TABULATED,
        "factors": len(by_factor(own)),
        "offset_type": "uint8_t" if 2 * len(row.ages) < 1 << 8 else "uint16_t",
        "runs": len(row.runs(own)),
        "widest": max(widths),
        "tables": "\n".join([_logarithms(), *candidates, weights]),
        "program": "".join(f"    {line}\n" if line else "\n" for line in [*steps, "", *calls]),
    }


def _may_leave_the_symbols(own: spec.Spec) -> bool:
    """Whether a value can be below 0 where no symbol is."""
    return any(
        op == spec.Op.MINUS or (op == spec.Op.CONSTANT and a < 0) for op, a, _ in own.program
    )


def _logarithms() -> str:
    raised = np.arange(_TABULATED) + 1
    octaves = np.frexp(raised)[1] - 1
    logarithms = 8 * octaves + (raised << 3 >> octaves & 7)
    differences = np.arange(_TABULATED) - _TABULATED // 2
    above = 128 + np.sign(differences) * logarithms[np.abs(differences)]
    return array("const uint8_t meterpress_logarithms", [*above, *2 * logarithms])


def _network_source(network: Network, widths: list[int]) -> tuple[str, list[str]]:
    """The tables of each path, and the lines that run the layers on `features`."""
    simd, portable, calls, inputs = "", "", [], "features"
    sizes = zip(network.layers, widths, [*widths[1:], network.sizes[-1]], strict=True)
    for number, (layer, width, neurons) in enumerate(sizes, start=1):
        if layer.output.signed or layer.output.high > _LARGEST_INPUT:
            raise MeterpressError("the C takes a predictor with activations of up to 8 bits")
        spare = 0, neurons - layer.outputs
        weights = np.pad(layer.weights.astype(np.int64), (spare, (0, width - layer.inputs)))
        biases = np.pad(layer.bias.astype(np.int64) + max(layer.half - 1, 0), spare)
        group, name = _largest_group(weights), f"layer_{number}"
        simd += _table(name, np.c_[biases, weights[:, ::2] & 0xFFFF | weights[:, 1::2] << 16])
        portable += _table(name, _by_two_neurons(weights, biases, group))
        outputs = "next->values" if layer is network.layers[-1] else f"hidden_{number}"
        if layer is not network.layers[-1]:
            calls.append(f"ALIGNED uint16_t {outputs}[{neurons}];")
        rest = f"{outputs}, {neurons}, {layer.shift}, {layer.output.high}"
        calls.append(f"run_layer({name}, {inputs}, {width}, {group}, {rest});")
        inputs = outputs
    return f"#if SIMD\n{simd}#else\n{portable}#endif\n", calls


def _groups(weights: Longs, size: int) -> list[Longs]:
    return [weights[:, first : first + size] for first in range(0, weights.shape[1], size)]


def _largest_group(weights: Longs) -> int:
    """The most inputs in a row over which every neuron's sum spans at most 16 bits."""
    return next(
        size
        for size in range(weights.shape[1], 0, -1)
        if all(
            np.abs(n).sum(axis=1).max() * _LARGEST_INPUT < 1 << 16 for n in _groups(weights, size)
        )
    )


def _by_two_neurons(weights: Longs, biases: Longs, group: int) -> Longs:
    parts = _groups(weights, group)
    starts = [-part.clip(max=0).sum(axis=1) * _LARGEST_INPUT for part in parts]
    columns = np.hstack([np.c_[start, part] for start, part in zip(starts, parts, strict=True)])
    return np.hstack([(biases - sum(starts)).reshape(-1, 2), columns[::2] + (columns[1::2] << 16)])


def _table(name: str, words: Longs) -> str:
    return array(
        f"static const uint32_t {name}", [f"0x{n:08x}" for n in words.ravel() & 0xFFFFFFFF]
    )
