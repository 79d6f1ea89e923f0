"""The integer model's formats as hls4ml's settings."""

from typing import Any

from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import SIGMOID_INPUT, SLOPE, Layer
from meterpress.quant.sketch.softmax import DISTANCE, ENTRY, PROBABILITY, SUM_DROP

Settings = dict[str, Any]


def exact(format: Fixed) -> str:
    """A type with no rounding or saturation, for values that always fit."""
    return f"{'fixed' if format.signed else 'ufixed'}<{format.bits},{format.bits - format.frac}>"


def rounding(format: Fixed) -> str:
    """Rounds half to even, and saturates."""
    return f"{exact(format)[:-1]},RND_CONV,SAT>"


def dense_settings(layer: Layer, reuse: int | None) -> Settings:
    frac = layer.input.frac + layer.weight.frac
    accumulator = exact(Fixed(layer.accumulator_bits, True, frac))
    return {
        "Precision": {
            "weight": exact(layer.weight),
            "bias": accumulator,
            "accum": accumulator,
            "result": rounding(layer.rounded),
        },
        "ReuseFactor": reuse or layer.inputs,
    }


def activation_settings(layer: Layer) -> Settings:
    """hls4ml fills the sigmoid's table itself; in the output's format, it is the model's."""
    output = rounding(layer.output)
    if layer.activation == "prelu":
        return {"Precision": {"result": output, "param": exact(SLOPE)}}
    return {
        "Precision": {"result": output},
        "table_t": output,
        "TableSize": 1 << SIGMOID_INPUT.bits,
    }


def softmax_settings(classes: int) -> Settings:
    """hls4ml reads these types as keys of the layer, and ignores them under Precision."""
    total = Fixed((classes << ENTRY.frac).bit_length(), False, ENTRY.frac)
    return {
        "Precision": {"result": rounding(PROBABILITY), "accum": exact(total)},
        "Implementation": "stable",
        "inp_norm_t": rounding(DISTANCE),
        "exp_table_t": rounding(ENTRY),
        "exp_table_size": 1 << DISTANCE.bits,
        "inv_inp_t": exact(total),
        "inv_table_t": rounding(ENTRY),
        "inv_table_size": 1 << total.bits - SUM_DROP,
    }


def project_settings(name: str, output: str) -> Settings:
    fixed = {"backend": "Vitis", "io_type": "io_parallel", "write_weights_txt": False}
    return {"project_name": name, "output_dir": output, **fixed}


def with_settings(config: Settings, layers: dict[str, Settings]) -> Settings:
    """hls4ml's defaults with ours over them, for the layers that it has."""
    for name, theirs in config["LayerName"].items():
        ours = layers.get(name, {})
        theirs |= ours | {"Precision": theirs["Precision"] | ours.get("Precision", {})}
    config["Model"]["Strategy"] = "Resource"
    return config
