"""A model as a JavaScript object: its numbers, and its program as straight-line code."""

import json
import textwrap
from collections.abc import Iterable

from meterpress.base.counts import as_ratio
from meterpress.codec.exact.coding import predictor_of
from meterpress.codec.packets.blob import codec_of
from meterpress.codec.packets.layout import MOST_READINGS
from meterpress.quant.exact.spec import DAYS, MOST_COUNTED, Op, Spec, age_of
from meterpress.quant.layers import Layer
from meterpress.quant.model import Model

# A double holds whole numbers of so many bits, and their halves.
_EXACT_BITS = 52
_WIDTH = 100

# {a} and {b} are a step's operands as numbers, and {x} and {y} the values that they name.
_EXPRESSIONS = {
    Op.CONSTANT: "{a}",
    Op.LAST: "last",
    Op.BACK: "slot < {age} ? last : s[slot - {age}]",
    Op.MATCH: "past.matches[{a}]",
    Op.DISTANCE: "past.distances[{a}]",
    Op.LEAST: "past.least",
    Op.GREATEST: "past.greatest",
    Op.POSITION: "(past.start + slot) % {period} * {step} >> 8",
    Op.DAYS: f"32 * Math.min(Math.floor(slot / {{period}}), {DAYS})",
    Op.FRESH: f"16 * Math.min(slot, {MOST_COUNTED})",
    Op.COARSENESS: "past.coarseness",
    Op.REACH: "past.reach",
    Op.MIN: "{x} < {y} ? {x} : {y}",
    Op.MAX: "{x} > {y} ? {x} : {y}",
    Op.PLUS: "clipped({x} + {y})",
    Op.MINUS: "clipped({x} - {y})",
    Op.MEAN: "{x} + {y} >> 1",
    Op.APART: "apart({x}, {y})",
    Op.ABOVE: "above({x}, {y})",
    Op.DIFFERS: "{x} === {y} ? 0 : 255",
    Op.AVERAGE: "average(past, {averages}, {x}, {b})",
}

_MODEL = """\
{{
  identity: 0x{profile.identity:08x}, interval: {profile.interval}, \
timeBits: {profile.time_bits}, bound: {profile.bound},
  unit: {unit}, resolution: {resolution}, matches: {matches},
  ages: [
{ages}
  ],
  factors: [
{factors}
  ],
  describe: function (past, s, slot, last) {{
{steps}
    return {{features: [
{features}
    ], centres: [
{centres}
    ]}};
  }},
  layers: [{layers}]
}}"""

_LAYER = """\
{{
    shift: {layer.shift}, highest: {layer.output.high}, \
bits: {layer.accumulator_bits}, lanes: {lanes},
    parts: function () {{
{inputs};
      return {{
        load: function (
{given}
        ) {{
{loads};
        }},
        sumWith: function (
{weights}
        ) {{
          return function () {{
{products};
          }};
        }}
      }};
    }},
    neurons: "[\\
{neurons}]"
  }}"""


def model_source(model: Model) -> str:
    predictor, period = predictor_of(model), model.grid.length
    spec = predictor.spec
    # No run is long enough to know a symbol that is older.
    aged = [(age_of(days, slots, period), factor) for days, slots, factor in spec.candidates]
    candidates = [(age, factor) for age, factor in aged if age < MOST_READINGS]
    return _MODEL.format(
        profile=codec_of(model).profile,
        # JSON in ASCII is also JavaScript, whatever the text.
        unit=json.dumps(model.grid.unit or ""),
        resolution=list(as_ratio(model.grid.resolution)),
        matches=spec.matches,
        ages=_listed((age for age, _ in candidates), 4),
        factors=_listed((factor for _, factor in candidates), 4),
        steps="\n".join(f"    var v{n} = {each};" for n, each in enumerate(_steps(spec, period))),
        features=_listed((f"v{n}" for n in spec.features), 6),
        centres=_listed((f"v{n}" for n in spec.centres), 6),
        layers=", ".join(map(_layer_source, predictor.network.layers)),
    )


def _steps(spec: Spec, period: int) -> Iterable[str]:
    """Each step's expression. The averages have numbers of their own, from 0."""
    averages = 0
    for op, a, b in spec.program:
        operands = {"a": a, "b": b, "x": f"v{a}", "y": f"v{b}", "age": age_of(a, b, period)}
        step = (1 << 16) // period
        unknown = op == Op.BACK and age_of(a, b, period) >= MOST_READINGS
        yield _EXPRESSIONS[Op.LAST if unknown else op].format(
            **operands, period=period, step=step, averages=averages
        )
        averages += op == Op.AVERAGE


def _layer_source(layer: Layer) -> str:
    """The neurons are JSON in a string, which loads faster than the same numbers as code."""
    inputs = range(layer.inputs)
    neurons = zip(layer.bias.tolist(), layer.weights.tolist(), strict=True)
    rows = (json.dumps([bias, *weights], separators=(",", ":")) for bias, weights in neurons)
    return _LAYER.format(
        layer=layer,
        lanes=_EXACT_BITS // layer.accumulator_bits,
        inputs=_wrapped("var " + ", ".join(f"x{n}" for n in inputs), 6),
        given=_listed((f"a{n}" for n in inputs), 10),
        loads=_listed((f"x{n}=DOUBLES[a{n}]" for n in inputs), 10),
        weights=_listed(["bias", *(f"w{n}" for n in inputs)], 10),
        products=_wrapped("return bias" + "".join(f" + w{n}*x{n}" for n in inputs), 12),
        neurons=",\\\n".join(rows),
    )


def _listed(items: Iterable[object], indent: int) -> str:
    return _wrapped(", ".join(map(str, items)), indent)


def _wrapped(text: str, indent: int) -> str:
    return textwrap.indent(textwrap.fill(text, _WIDTH - indent), " " * indent)
