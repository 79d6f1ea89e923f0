"""All that a core holds of a model, and the plan of the parts that read it."""

import hashlib
import json

import numpy as np
from amaranth.lib import data

from meterpress.codec.sketch.header import LARGEST_SKETCH, LARGEST_TOTAL_EXTRA
from meterpress.quant.exact.predictor import LARGEST_BOUND
from meterpress.quant.model import MAGNITUDE_BITS, TAG_BITS, Model, Sketch
from meterpress.quant.sketch.gate import roughness_bits
from meterpress.quant.sketch.softmax import ENTRY
from meterpress.quant.storage import model_hash
from meterpress.rtl.contents import (
    Contents,
    Options,
    Table,
    engine_contents,
    main_networks,
    part_in_core,
)
from meterpress.rtl.ports import Outline


def core_outline(whole: Model, options: Options) -> Outline:
    model = part_in_core(whole, options)
    return Outline(
        options.core_name,
        exact=model.predictor is not None,
        probes=1,
        length=model.grid.length,
        sketch_bytes=model.framing.size if model.sketch else 0,
        classes=len(model.classifier.classes) if model.classifier else 0,
    )


def core_contents(whole: Model, options: Options) -> Contents:
    model = part_in_core(whole, options)
    predictor, networks = model.predictor, list(main_networks(model).values())
    if model.sketch:
        later = [[each.encoder] for each in model.later_sections]
        side = predictor.network if predictor else None
        contents = engine_contents(networks, options, later, side)
        _add_sketch(contents, model, model.sketch)
    else:
        contents = engine_contents(networks, options)
        contents.shape.insert(0, "exact frames only")
        contents.settings["tag"] = TAG_BITS, model.tag
    contents.settings["model_id"] = 32, int(model_hash(whole)[:8], 16)
    if predictor:
        contents.settings["bound"] = LARGEST_BOUND.bit_length(), predictor.bound
        spec = hashlib.sha256(json.dumps(predictor.spec.to_json()).encode()).hexdigest()[:8]
        contents.shape.append(f"a predictor's specification {spec}, for {model.grid.length} slots")
    for number, threshold in enumerate(model.thresholds):
        contents.settings[f"threshold{number}"] = roughness_bits(model.grid.length), threshold
    return contents


def _add_sketch(contents: Contents, model: Model, sketch: Sketch) -> None:
    contents.add_banked("curve", [Table.plain(8, each.curve) for each in model.sections])
    contents.add_banked("latents", list(map(_latents, model.sections)))
    if classifier := model.classifier:
        # The sum is at least 1, so the first inverses are never read; the exponentials go there.
        exp, inverse = classifier.softmax.exp, classifier.softmax.inverse
        both = np.concatenate([exp, inverse[len(exp) :]])
        contents.tables["softmax"] = Table.plain(ENTRY.bits, both)
    contents.settings |= {
        "tag": (TAG_BITS, model.tag),
        "size": (LARGEST_SKETCH.bit_length(), sketch.framing.size),
        "first_exponent": (MAGNITUDE_BITS - 1, sketch.framing.first_exponent),
        "total_extra": (LARGEST_TOTAL_EXTRA.bit_length(), sketch.framing.total_extra),
    }
    if model.later_sections:
        contents.shape.append(f"{len(model.sections)} sections")
    if sketch.encoder.output.signed:
        contents.shape.append("signed latents")


def _latents(sketch: Sketch) -> Table:
    bits = sketch.encoder.output.bits
    return Table.of(
        data.StructLayout({"top": bits, "fill": bits, "opens": 1, "width": 4}),
        top=sketch.levels - 1,
        fill=sketch.fill,
        opens=sketch.groups.opens,
        width=sketch.groups.width,
    )
