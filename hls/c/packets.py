"""The C library for packets. It interprets any blob, so only its defaults are the model's."""

import textwrap
from collections.abc import Iterable

from meterpress.base.grid import LONGEST_WINDOW
from meterpress.base.units import unit_in
from meterpress.codec.exact.coding import predictor_of
from meterpress.codec.packets import (
    acknowledgements,
    blob,
    check,
    encoder,
    layout,
    planning,
    registers,
)
from meterpress.hls.c.exact import constants_of, format_values
from meterpress.hls.c.layers import array
from meterpress.hls.c.sources import fill_in
from meterpress.quant.exact.spec import BYTE_OPS, Op
from meterpress.quant.layers import LARGEST_SHIFT
from meterpress.quant.model import Model

METER_FILES = "meterpress_packet.c", "meterpress_packet_model.c", "meterpress_packet_blob.c"
DECODER_FILES = "meterpress_packet_decoder.c", *METER_FILES[1:]
BLOB_FILE = "meterpress_model.bin"
# Numbers under this have their logarithms in a table.
_TABULATED = 128


def packet_files(model: Model) -> dict[str, str | bytes]:
    """They also need `shared_files`. A model whose interval is not whole seconds has none."""
    if not blob.has_packets(model):
        return {}
    values = format_values() | _packet_values() | _model_values(model)
    return {**fill_in("packet_templates", values), BLOB_FILE: blob.blob_of(model)}


def _packet_values() -> dict[str, object]:
    modules = acknowledgements, blob, check, encoder, layout, planning, registers
    # Of 0, which is never looked up, and then of each number that is.
    eighths = [
        0,
        *(8 * n.bit_length() - 16 + (n << 4 >> n.bit_length()) for n in range(1, _TABULATED)),
    ]
    return constants_of(*modules) | {
        "magic": f"0x{blob.MAGIC.hex()}",
        "acknowledgement_bytes": acknowledgements.ACKNOWLEDGEMENT.size,
        "longest_window": LONGEST_WINDOW,
        "largest_shift": LARGEST_SHIFT,
        "operations": _listed((f"OP_{each.name}" for each in Op), 1),
        "tabulated": _TABULATED,
        "eighths": _listed(map(str, eighths), 2),
        "byte_operations": f"0x{sum(1 << each for each in BYTE_OPS):x}",
    }


def _listed(items: Iterable[str], levels: int) -> str:
    return textwrap.indent(textwrap.fill(", ".join(items), 110), "    " * levels)


def _model_values(model: Model) -> dict[str, object]:
    predictor, profile = predictor_of(model), blob.codec_of(model).profile
    data, program = blob.blob_of(model), predictor.spec.program
    return {
        "interval": profile.interval,
        "resolution": f"{model.grid.resolution:g}",
        "unit": unit_in(model.grid.unit or "") or "of the data's unit",
        "bound": profile.bound,
        "values": len(program) + sum(step.op == Op.AVERAGE for step in program),
        "width": max(predictor.network.sizes),
        "depth": profile.depth,
        "blob_bytes": len(data),
        "blob": array("const uint8_t meterpress_blob", [f"0x{n:02x}" for n in data]).rstrip(),
    }
