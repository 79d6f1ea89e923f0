"""Writes a core's wrapper, test bench, FuseSoC file and image layout, from templates/."""

import json
from dataclasses import replace
from pathlib import Path
from string import Template

from meterpress.quant.model import Model
from meterpress.rtl.contents import REVISION, Options, layers_of
from meterpress.rtl.ip.image import image_layout
from meterpress.rtl.ip.vectors import Vectors
from meterpress.rtl.layout import Layout
from meterpress.rtl.ports import Outline
from meterpress.rtl.verilog import flat_ports

# The shared core works on two windows at most, and a streamed one on dozens if they are short.
_SHARED_QUEUE_BITS, _STREAMED_QUEUE_BITS = 2, 6
# Bounds on the slowest core's cycles without an output.
_CYCLES_AN_EXACT_READING, _CYCLES_A_NEURON, _SPARE_CYCLES = 2500, 100, 20_000

_MODE_PORTS = """\
        .mode_valid(mode_valid), .mode_ready(mode_ready), .mode_exact_total(in_user[2]),
        .mode_max_error({2'b00, in_user[31:3]}), .exact_size(),
"""


def write_ip(model: Model, options: Options, folder: Path, later: Model | None = None) -> None:
    """The test bench also loads the model `later`, which by default has only another tag."""
    layout = Layout.of(model, options)
    prefix, contents, outline = options.prefix, layout.contents, layout.outline
    later = model if options.rom else later or replace(model, tag=model.tag ^ 1)
    later_layout = Layout.of(later, options)
    vectors = Vectors.of(layout, later_layout)
    values = {
        "prefix": prefix,
        "revision": REVISION,
        "length": outline.length,
        "resolution": f"{model.grid.resolution:g}",
        "model_id": f"{contents.model_id:08x}",
        "last_model_id": f"{later_layout.contents.model_id:08x}",
        "build_id": f"{contents.build_id:08x}",
        "patience": _patience(model, outline),
        "reloaded_at": vectors.reloaded,
        "earlier_frames": vectors.earlier_frames,
        **dict(zip(("image_at", "frames_at", "classes_at", "end_at"), vectors.ends, strict=True)),
        **_wrapper_values(outline, options),
    }
    for template, ending in (("axis.v", "_axis.v"), ("tb.v", "_tb.v"), ("ip.core", ".core")):
        text = (Path(__file__).with_name("templates") / template).read_text()
        (folder / f"{prefix}{ending}").write_text(Template(text).substitute(values))
    (folder / f"{prefix}_tb.mem").write_text(vectors.as_text())
    if not options.rom:
        text = json.dumps(image_layout(layout), indent=2)
        (folder / f"{prefix}_image.json").write_text(text + "\n")


def _wrapper_values(outline: Outline, options: Options) -> dict[str, object]:
    ports = (name for name, _, _ in flat_ports(outline.signature.create()))
    class_words = (
        f"for each sketch, {outline.classes} beats: [7:0] a class's probability in 256ths,\n"
        f"//{'':27}[15:8] the winning class. They must be read, or the core stalls."
    )
    image_words = "another model's bytes, with tlast on the final one"
    return {
        "slot_bits": (outline.length - 1).bit_length(),
        "last_slot": outline.length - 1,
        "queue_bits": _STREAMED_QUEUE_BITS if options.cycles else _SHARED_QUEUE_BITS,
        "sketches": int(outline.sketch_bytes > 0),
        "exact": int(outline.exact),
        "classifies": int(outline.classes > 0),
        "loadable": int(not options.rom),
        "class_words": class_words if outline.classes else "never valid: there is no classifier",
        "image_words": "ignored: the model is in ROM" if options.rom else image_words,
        "mode_ports": _MODE_PORTS if outline.exact else "",
        "no_mode_ports": "" if outline.exact else "    assign mode_ready = 0;\n",
        "probes": ",\n".join(f"        .{name}()" for name in ports if name.startswith("probe_")),
    }


def _patience(model: Model, outline: Outline) -> int:
    layers = layers_of(list(model.networks.values())) if outline.sketch_bytes else []
    sketch = sum(layer.weights.size + _CYCLES_A_NEURON * layer.outputs for layer in layers)
    exact = _CYCLES_AN_EXACT_READING * outline.length if outline.exact else 0
    return sketch + exact + _SPARE_CYCLES
