"""All that a core holds of a model, and the plan of the parts that read it."""

import hashlib
import json
from dataclasses import dataclass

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
from meterpress.rtl.exact.path import ExactPlan, least_cycles, plan_exact
from meterpress.rtl.ports import Outline
from meterpress.rtl.sketch.path import SketchPlan, plan_sketch

# In a core with both, an exact frame may take this many times as long as a sketch.
EXACT_SLOWDOWN = 12


@dataclass(frozen=True)
class Layout:
    """`model` lacks what the options leave out. Only a streamed core has plans for its paths."""

    model: Model
    contents: Contents
    sketch: SketchPlan | None = None
    exact: ExactPlan | None = None

    @classmethod
    def of(cls, whole: Model, options: Options) -> Layout:
        model = part_in_core(whole, options)
        if options.cycles is None:
            layout = cls(model, _shared_contents(model, options))
        else:
            layout = _streamed(model, options, options.cycles)
        _add_settings(layout.contents, model, model_hash(whole))
        return layout

    @property
    def outline(self) -> Outline:
        model = self.model
        return Outline(
            self.contents.options.core_name,
            exact=model.predictor is not None,
            probes=self.sketch.probes if self.sketch else 1,
            length=model.grid.length,
            sketch_bytes=model.framing.size if model.sketch else 0,
            classes=len(model.classifier.classes) if model.classifier else 0,
        )

    @property
    def multipliers(self) -> int:
        """Those of the networks."""
        planned = [each.multipliers for each in (self.sketch, self.exact) if each]
        return sum(planned) if planned else self.contents.options.lanes


def core_outline(whole: Model, options: Options) -> Outline:
    return Layout.of(whole, options).outline


def core_contents(whole: Model, options: Options) -> Contents:
    return Layout.of(whole, options).contents


def _shared_contents(model: Model, options: Options) -> Contents:
    networks = list(main_networks(model).values())
    if model.sketch is None:
        return engine_contents(networks, options)
    later = [[each.encoder] for each in model.later_sections]
    side = model.predictor.network if model.predictor else None
    return engine_contents(networks, options, later, side)


def _streamed(model: Model, options: Options, cycles: int) -> Layout:
    contents, length = Contents(options, banks=1 + len(model.later_sections)), model.grid.length
    sketch = plan_sketch(contents, model, cycles) if model.sketch else None
    if model.predictor is None:
        return Layout(model, contents, sketch)
    if sketch:
        cycles = max(EXACT_SLOWDOWN * cycles // length, least_cycles(model.predictor, length))
    return Layout(model, contents, sketch, plan_exact(contents, model.predictor, length, cycles))


def _add_settings(contents: Contents, model: Model, digest: str) -> None:
    """Adds all but the networks."""
    if model.sketch:
        _add_sketch(contents, model, model.sketch)
    else:
        contents.shape.insert(0, "exact frames only")
        contents.settings["tag"] = TAG_BITS, model.tag
    contents.settings["model_id"] = 32, int(digest[:8], 16)
    if predictor := model.predictor:
        contents.settings["bound"] = LARGEST_BOUND.bit_length(), predictor.bound
        spec = hashlib.sha256(json.dumps(predictor.spec.to_json()).encode()).hexdigest()[:8]
        contents.shape.append(f"a predictor's specification {spec}, for {model.grid.length} slots")
    for number, threshold in enumerate(model.thresholds):
        contents.settings[f"threshold{number}"] = roughness_bits(model.grid.length), threshold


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
