"""The load image, taken apart and put together by the rules in docs/ip.md alone."""

import json
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from support import exact_only_model, predicting_model, random_model, sectioned_model

import meterpress
from meterpress.quant.storage import model_hash
from meterpress.rtl import design

PAGE = (Path(__file__).parents[3] / "docs/ip.md").read_text()
MODELS = {
    "prelu": predicting_model(3, hidden=(9,), activation="prelu", weight_bits=5),
    "wide": random_model(hidden=(101,), classes=0),
    "sigmoid": random_model(hidden=(7,), activation="sigmoid", classes=0),
    "banded-sections": sectioned_model(banded=True, signed=True),
    "exact-only": exact_only_model(9),
}
ARRANGEMENTS = {
    "shared": {"lanes": 2},
    "streamed": {"cycles": 48},
    "dsps": {"cycles": 48, "dsps": True},
}


def generate(model, folder, **options):
    """Without the core's Verilog, which takes a second."""
    with mock.patch.object(design, "core_verilog", return_value=""):
        meterpress.generate(model, folder, **options)
    return folder


def split(number, bits, count, signed=False):
    values = [number >> bits * at & (1 << bits) - 1 for at in range(count)]
    return [value - (value >> bits - 1 << bits) * signed for value in values]


class Image:
    def __init__(self, layout, data):
        self.layout, self.tables, self.settings, at = layout, {}, {}, 0
        for table in layout["tables"]:
            size = (table["bits"] + 7) // 8
            starts = range(at, at := at + size * table["words"], size)
            self.tables[table["name"]] = [int.from_bytes(data[n : n + size]) for n in starts]
        packed = int.from_bytes(data[at:-2])
        for setting in layout["settings"]:
            packed, self.settings[setting["name"]] = divmod(packed, 1 << setting["bits"])

    def field(self, name, bank=0, field=None):
        """By word and value. Without a `field`, the table's first."""
        [table] = [each for each in self.layout["tables"] if each["name"] == name]
        words = self.tables[name][bank % table["banks"] :: table["banks"]]
        for each in table["fields"]:
            if field in (None, each["name"]):
                shape = each["bits"], each["count"], each["signed"]
                return np.array([split(word, *shape) for word in words])
            words = [word >> each["bits"] * each["count"] for word in words]
        raise KeyError(field)

    def column(self, *where):
        return self.field(*where).ravel().tolist()

    def setting(self, name, bank=0):
        [each] = [each for each in self.layout["settings"] if each["name"] == name]
        return split(self.settings[name], each["bits"] // each["banks"], each["banks"])[bank]


def layers_by_name(model, bank):
    networks = {"encoder": model.sections[bank].encoder} if model.sketch else {}
    for name in ("classifier", "predictor"):
        networks |= {name: getattr(model, name).network} if getattr(model, name) else {}
    return {
        f"{name}{index}": layer
        for name, network in networks.items()
        for index, layer in enumerate(network.layers)
    }


def padded(values, shape):
    return np.pad(values, [(0, more) for more in np.subtract(shape, np.shape(values))]).tolist()


def check_shared(image, model, bank, shape):
    layers = layers_by_name(model, bank)
    bands = re.search(r"bands of (\[.*?\])", str(shape))
    words = {name: iter(image.field(name, bank)) for name in image.tables if "weights" in name}
    neuron, lanes = 0, image.field("weights").shape[1]
    for index, (name, layer) in enumerate(layers.items()):
        own = slice(neuron, neuron := neuron + layer.outputs)
        table = words["predictor_weights" if "predictor" in name and model.sketch else "weights"]
        matrix = np.zeros((layer.outputs, -(-layer.inputs // lanes), lanes), int)
        kept = json.loads(bands[1])[index] if bands else matrix.shape[1]
        firsts = image.column("firsts", bank)[own] if bands else [0] * layer.outputs
        for row, first in zip(matrix, firsts, strict=True):
            row[first : first + kept] = [next(table) for _ in range(kept)]
        matrix = matrix.reshape(layer.outputs, -1)
        assert matrix.tolist() == padded(layer.weights, matrix.shape)
        half = (1 << image.setting(f"shift{index}", bank)) >> 1
        assert half == layer.half
        assert image.column("neurons", bank, "start")[own] == list(layer.bias + half)
        if layer.activation == "prelu":
            assert image.column("neurons", bank, "slope")[own] == list(layer.table)
        if layer.activation == "sigmoid":
            assert image.column(f"sigmoid{index}", bank) == list(layer.table)
    assert not [word for table in words.values() for word in table]


def check_streamed(image, model, bank):
    layers = layers_by_name(model, bank)
    assert [each["name"] for each in image.layout["folded_layers"]] == list(layers)
    for folded in image.layout["folded_layers"]:
        name, rows, lanes = folded["name"], folded["rows"], folded["lanes"]
        layer, stored = layers[name], image.field(f"{name}_weights", bank)
        for row in folded["borrowing_rows"]:
            by_row = stored.reshape(-1, rows, lanes)
            by_row[:, row] += by_row[:, row - 1] < 0
        words, steps = -(-layer.inputs // lanes), np.arange(len(stored))
        banded = f"{name}_words" in image.tables
        groups = steps // words
        if banded:
            groups = np.cumsum([0, *image.column(f"{name}_ends", bank)[:-1]])
            listed = image.field(f"{name}_words", bank)
        matrix = np.zeros((groups[-1] + 1, rows, words * lanes), int)
        for lane, skew in enumerate(folded["skews"]):
            for step, late in zip(steps, (steps + skew) % len(steps), strict=True):
                word = listed[late, lane] if banded else step % words
                matrix[groups[step], :, word * lanes + lane] += stored[late, lane::lanes]
        matrix = matrix.reshape(-1, words * lanes)
        assert matrix.tolist() == padded(layer.weights, matrix.shape)

        weights = layer.weights.astype(int)
        starts = layer.bias + ((1 << image.setting(f"{name}_shift", bank)) >> 1)
        starts -= sum((weights >> bit & 1).sum(1) * n for bit, n in enumerate(folded["bit_excess"]))
        starts -= layer.input.signed * weights.sum(1) << layer.input.bits - 1
        starts = (
            padded(starts, len(matrix))
            - np.outer(np.bincount(groups), folded["row_excess"]).ravel()
        )
        assert image.column(f"{name}_starts", bank) == list(starts)
        if kind := {"prelu": "slopes", "sigmoid": "sigmoid"}.get(layer.activation):
            values = image.column(f"{name}_{kind}", bank)
            assert values == padded(layer.table, len(values))


def check_the_rest(image, model):
    settings = {"tag": model.tag, "model_id": int(model_hash(model)[:8], 16)}
    settings |= {f"threshold{n}": each for n, each in enumerate(model.thresholds)}
    settings |= {"bound": model.predictor.bound} if model.predictor else {}
    if model.sketch:
        names = "size", "first_exponent", "total_extra"
        settings |= {name: getattr(model.framing, name) for name in names}
    assert {name: n for name, n in image.settings.items() if "shift" not in name} == settings
    for bank, sketch in enumerate(model.sections if model.sketch else ()):
        assert image.column("curve", bank) == list(sketch.curve)
        columns = {"top": sketch.levels - 1, "fill": sketch.fill}
        columns |= {"opens": sketch.groups.opens, "width": sketch.groups.width}
        for name, values in columns.items():
            assert image.column("latents", bank, name) == list(values)
    if model.classifier:
        softmax = model.classifier.softmax
        assert image.column("softmax") == [*softmax.exp, *softmax.inverse[128:]]


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("case", MODELS)
def test_an_image_is_as_documented(case, arrangement, tmp_path):
    model = MODELS[case]
    generate(model, tmp_path, **ARRANGEMENTS[arrangement])
    meterpress.weights(model, tmp_path / "new.bin", design=tmp_path)
    layout = json.loads((tmp_path / "meterpress_image.json").read_text())
    image = Image(layout, data := (tmp_path / "new.bin").read_bytes())
    check_the_rest(image, model)
    for bank in range(1 + len(model.thresholds)):
        if arrangement == "shared":
            shape = json.loads((tmp_path / "design.json").read_text())["shape"]
            check_shared(image, model, bank, shape)
        else:
            check_streamed(image, model, bank)

    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names := {})
    assert names["image"](layout, image.tables, image.settings) == data
    assert layout["bytes"] == len(data)


def test_each_form_holds_the_same_image(tmp_path):
    generate(random_model(), tmp_path, prefix="a")
    for form in ("bin", "HEX", "npz"):
        summary = meterpress.weights(random_model(seed=1), tmp_path / f"b.{form}", design=tmp_path)
    image = (tmp_path / "b.bin").read_bytes()
    heading, *lines = (tmp_path / "b.HEX").read_text().splitlines()
    assert heading.startswith("//")
    assert bytes(int(line, 16) for line in lines) == image
    assert np.load(tmp_path / "b.npz")["image"].tobytes() == image
    assert summary["image_bytes"] == len(image)


@pytest.mark.parametrize(
    ("options", "model", "name", "cause"),
    [
        ({}, random_model(), "new.txt", r"must end in \.bin"),
        ({"rom": True}, random_model(), "new.bin", "in ROM"),
        ({}, random_model(hidden=(5,)), "new.hex", "does not fit"),
        ({"cycles": 40}, random_model(weight_bits=5), "new.bin", "does not fit"),
    ],
)
def test_an_image_that_could_not_be_loaded_is_refused(options, model, name, cause, tmp_path):
    generate(random_model(), tmp_path, **options)
    with pytest.raises(meterpress.MeterpressError, match=cause):
        meterpress.weights(model, tmp_path / name, design=tmp_path)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *(({"prefix": bad}, "--prefix must be a letter") for bad in ("", "1a", "a-b", "../a", "é")),
        ({"prefix": "a", "target": "qonnx"}, "--prefix does not apply to qonnx"),
        ({"prefix": "b"}, "already holds a_core"),
    ],
)
def test_a_prefix_that_cannot_work_is_refused(options, cause, tmp_path):
    generate(model := random_model(classes=0), tmp_path, prefix="a")
    before = set(tmp_path.iterdir())
    with pytest.raises(meterpress.MeterpressError, match=cause):
        meterpress.generate(model, tmp_path, **options)
    assert set(tmp_path.iterdir()) == before
