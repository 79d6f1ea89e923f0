import itertools
import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from firmware import broad_model, every_operation
from mutations import edit
from support import exact_only_model, predicting_model, random_model

import meterpress
from meterpress import MeterpressError, Mismatch
from meterpress.base import tools
from meterpress.codec.exact.header import PREDICTED
from meterpress.hls.c.layers import fields_per_word
from meterpress.hls.c.sources import frame_files, shared_files
from meterpress.sim.stimulus import batches_for
from meterpress.sim.tasks import CONTEXT, CONTEXT_FRAME

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")
FROZEN = Path(__file__).parents[1] / "frozen" / "2"
SOURCES = ("meterpress.c", "meterpress_model.c")


def verify(model, **options):
    return meterpress.verify(model, target="c", simulator="native", **options)


def test_the_portable_path_is_equal_at_every_stage(trained, unseen):
    result = verify(trained, data=unseen, exact_frames=100)
    assert "classifier layer 1 accumulators" in result["stages"]
    assert CONTEXT_FRAME in result["stages"]
    assert result["not_compared"] == []


@pytest.mark.parametrize("name", ['a "b"\\n */ ??/ %s\nWärmepumpe1', None])
def test_the_example_builds_without_warnings_and_keeps_labels_as_text(name, tmp_path):
    model = random_model(hidden=(7,), activation="prelu", classes=2 if name else 0)
    if name:
        model = replace(model, classifier=replace(model.classifier, classes=(name, name)))
    meterpress.generate(model, tmp_path, target="c")
    tools.run("cc", *STRICT, "example.c", *SOURCES, "-o", "example", folder=tmp_path)
    slots = np.arange(24)[None]
    [frame] = meterpress.encode(model, np.where(slots % 16 < 4, 900, 120), slots == 2, sketch=True)
    printed = tools.run(str(tmp_path / "example"), folder=tmp_path)
    assert printed == f"{frame.hex()}\n" + (f"{name}\n" if name else "")


def test_firmware_without_a_sketch_has_none_of_its_code_and_equal_frames(tmp_path):
    meterpress.generate(model := exact_only_model(bound=3), tmp_path, target="c")
    sources = "".join(path.read_text() for path in tmp_path.glob("meterpress*.[ch]"))
    assert not re.search(r"(?i)latent|curves|classif|meterpress_sketch\(", sources)
    [build] = re.findall(r"cc (.*) &&", (tmp_path / "example.c").read_text())
    tools.run("cc", *STRICT, *build.split(), folder=tmp_path)
    slots = np.arange(24)[None]
    [frame] = meterpress.encode(model, np.where(slots % 16 < 4, 900, 120), slots == 2, max_error=3)
    assert tools.run(str(tmp_path / "example"), folder=tmp_path) == f"{frame.hex()}\n"
    result = verify(model, design=tmp_path, exact_frames=40)
    assert {"exact frame bytes", "fitted frame bytes"} <= set(result["stages"])


def test_every_operation_is_equal_on_each_processor_in_a_short_window():
    model = broad_model(every_operation(0, 19, rounds=1), 19, bound=20)
    result = meterpress.verify(model, target="c", exact_frames=60)
    assert result["ran_on"] == ["native", "cortex-m4", "cortex-m0"]
    cases = CONTEXT.cases(model, batches_for(model, None), 60)
    kinds = np.concatenate([CONTEXT.reference(model, n)[CONTEXT_FRAME][:, 0] >> 6 for n in cases])
    assert (kinds == PREDICTED).sum() >= 6


def test_a_model_of_format_2_gives_its_sketch_or_is_refused(tmp_path):
    files = meterpress.generate(FROZEN / "sae.safetensors", tmp_path, target="c")["files"]
    assert "meterpress.c" in files
    assert "meterpress_exact.c" not in files
    for job in (partial(meterpress.generate, output=tmp_path), meterpress.verify):
        with pytest.raises(MeterpressError, match="train it again"):
            job(FROZEN / "exact-only.safetensors", target="c")


def test_a_fit_that_gives_nothing_fails_and_so_does_its_file_deleted(tmp_path):
    meterpress.generate(model := exact_only_model(), tmp_path, target="c")
    edit(
        source := tmp_path / "meterpress_exact.c",
        r"(size_t meterpress_fit\([^{]*\{)",
        r"\1 return 0;",
    )
    with pytest.raises(Mismatch, match=rf"fitted frame .*\nChanged in .*: {source.name}"):
        verify(model, design=tmp_path, exact_frames=8)
    source.unlink()
    with pytest.raises(Mismatch, match=f"lacks {source.name}"):
        verify(model, design=tmp_path)


def test_a_harmless_edit_passes_unless_exact_frames_are_left_out(tmp_path):
    meterpress.generate(model := exact_only_model(), tmp_path, target="c")
    for name in (names := ["meterpress.h", "meterpress_exact.c"]):
        edit(tmp_path / name, r"\A", "/* A comment. */\n")
    assert verify(model, design=tmp_path, exact_frames=8)["edited"] == names
    with pytest.raises(Mismatch, match="is not simulated"):
        verify(model, design=tmp_path, exact_frames=0)


FIRMWARE = """#include "meterpress_exact.h"
int main(void) {
    meterpress_window window; uint8_t frame[METERPRESS_EXACT_BYTES];
    meterpress_start(&window);
    meterpress_context context; meterpress_receipt receipt;
    meterpress_forget(&context);
    size_t size = meterpress_exact_after(&context, &window, 0, 0, frame, &receipt);
    meterpress_remember(&context, &window, &receipt);
    meterpress_skip(&context);
    size += meterpress_fit_after(&context, &window, 51, 1, frame, NULL);
    return size || meterpress_sketch(&window, frame, NULL) || meterpress_fit(&window, 51, 1, frame);
}
"""
UNITS = ("main", "meterpress", "meterpress_model", "meterpress_exact", "meterpress_predictor")


@pytest.fixture(scope="module")
def two_models(tmp_path_factory):
    """Each one's folder, with its firmware's objects."""
    folders = [tmp_path_factory.mktemp(name) for name in "ab"]
    for seed, folder in enumerate(folders):
        meterpress.generate(predicting_model(seed=seed), folder, target="c")
        (folder / "main.c").write_text(FIRMWARE)
        options = "-c", "-O1", "-ffunction-sections", "-fdata-sections"
        tools.run("cc", *STRICT, *options, *(f"{unit}.c" for unit in UNITS), folder=folder)
    return folders


def test_a_file_of_another_model_does_not_compile(two_models, tmp_path):
    ours, theirs = two_models
    for name in frame_files(predicting_model()).keys() - shared_files().keys():
        shutil.copy(theirs / name, folder := shutil.copytree(ours, tmp_path / name))
        with pytest.raises(tools.ToolFailed, match="use the files of one model"):
            tools.run("cc", "-MM", "example.c", *(f"{unit}.c" for unit in UNITS), folder=folder)


def test_objects_of_two_models_do_not_link(two_models, tmp_path):
    for folders in itertools.product(two_models, repeat=len(UNITS)):
        objects = [f"{folder}/{unit}.o" for folder, unit in zip(folders, UNITS, strict=True)]
        if len(set(folders)) == 1:
            tools.run("cc", "-Wl,--gc-sections", *objects, folder=tmp_path)
            assert tools.run(str(tmp_path / "a.out"), folder=tmp_path) == ""
        else:
            with pytest.raises(tools.ToolFailed) as failure:
                tools.run("cc", "-Wl,--gc-sections", *objects, folder=tmp_path)
            assert "undefined reference to `meterpress_model_" in failure.value.log


def test_one_flipped_weight_bit_names_its_layer(tmp_path):
    meterpress.generate(model := random_model(), tmp_path, target="c")
    source = tmp_path / "meterpress_model.c"
    pattern = r"(classifier_1_weights\[\d+\] = \{\s+)(-?\d+)"
    source.write_text(re.sub(pattern, lambda at: f"{at[1]}{int(at[2]) ^ 1}", source.read_text()))
    with pytest.raises(Mismatch, match="classifier layer 1 accumulators, value 0"):
        verify(model, design=tmp_path)


def test_undefined_behaviour_fails_even_where_the_result_is_right(tmp_path):
    meterpress.generate(model := random_model(), tmp_path, target="c")
    source = tmp_path / "meterpress.c"
    text = source.read_text().replace("(uint32_t)high - (uint32_t)low", "(uint32_t)(high - low)")
    source.write_text(text)
    with pytest.raises(MeterpressError, match="signed integer overflow"):
        verify(model, design=tmp_path)


@pytest.mark.parametrize(
    ("length", "bits", "fields"), [(96, 4, 4), (96, 5, 3), (96, 8, 2), (2048, 4, 2), (2048, 8, 1)]
)
def test_fewer_neurons_share_a_word_where_their_sums_would_overflow(length, bits, fields):
    model = random_model(length, weight_bits=bits, classes=0)
    assert fields_per_word([model.sketch.encoder]) == fields
