import re
from dataclasses import replace

import numpy as np
import pytest
from support import predicting_model, random_model

import meterpress
from meterpress import MeterpressError, Mismatch
from meterpress.hls.c.layers import fields_a_word
from meterpress.rtl import tools

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")
SOURCES = ("meterpress.c", "meterpress_model.c")


def verify(model, **options):
    return meterpress.verify(model, target="c", simulator="native", **options)


def test_the_portable_path_is_equal_at_every_stage(trained, unseen):
    result = verify(trained, data=unseen)
    assert "classifier layer 1 accumulators" in result["stages"]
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


def test_an_empty_window_has_no_frame_and_a_stray_slot_is_refused(tmp_path):
    meterpress.generate(random_model(length=21), tmp_path, target="c")
    (tmp_path / "main.c").write_text(
        '#include "meterpress.h"\n'
        "int main(void) { meterpress_window window; uint8_t frame[METERPRESS_FRAME_BYTES];\n"
        "  meterpress_start(&window);\n"
        "  return meterpress_put(&window, 21, 5) || meterpress_sketch(&window, frame, NULL); }\n"
    )
    tools.run("cc", *STRICT, "main.c", *SOURCES, "-o", "main", folder=tmp_path)
    assert tools.run(str(tmp_path / "main"), folder=tmp_path) == ""


FITTING = """#include <stdio.h>
#include "meterpress_exact.h"
int main(void) {
    meterpress_window window; uint8_t frame[METERPRESS_EXACT_BYTES];
    meterpress_start(&window);
    for (int32_t slot = 0; slot < 24; slot++)
        meterpress_put(&window, (size_t)slot, slot * slot * 7);
    for (size_t limit = 11; limit < 50; limit += 7) {
        const size_t size = meterpress_fit(&window, limit, 1, frame);
        for (size_t byte = 0; byte < size; byte++) printf("%02x", frame[byte]);
        puts("");
    }
    return 0;
}
"""


def test_firmware_fits_a_packet_as_the_host_does(tmp_path):
    meterpress.generate(model := predicting_model(), tmp_path, target="c")
    (tmp_path / "main.c").write_text(FITTING)
    sources = *SOURCES, "meterpress_exact.c", "meterpress_predictor.c"
    tools.run("cc", *STRICT, "main.c", *sources, "-o", "main", folder=tmp_path)
    counts = [7 * np.arange(24) ** 2]
    assert tools.run(str(tmp_path / "main"), folder=tmp_path).split() == [
        meterpress.encode(model, counts, max_bytes=limit, exact_totals=True)[0].hex()
        for limit in range(11, 50, 7)
    ]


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
    assert fields_a_word([model.sketch.encoder]) == fields
