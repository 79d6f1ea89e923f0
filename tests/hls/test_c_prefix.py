import re
from dataclasses import replace

import pytest
from support import predicting_model

import meterpress
from meterpress import MeterpressError
from meterpress.base import tools
from meterpress.codec.packets.blob import codec_of
from meterpress.hls.c.folder import usual_files
from meterpress.hls.c.prefix import Prefix

PREFIXES = "gas", "Meter2"
# Each is a name that one of the folders has before or after its renaming.
CLASSES = "meterpress_put", "gas_put", "METERPRESS_OK"
PUBLIC = "{}.h", "{}_exact.h", "{}_packet.h", "{}_packet_decoder.h"
USE = """
static void use_meterpress_(void) {
    static meterpress_meter meter;
    static meterpress_channel channel;
    meterpress_begin(&meter, meterpress_blob, METERPRESS_BLOB_BYTES, &channel, 1);
    printf("%lu %s %s %s\\n", (unsigned long)meter.model.identity, meterpress_class_names[0],
           meterpress_class_names[1], meterpress_class_names[2]);
}
"""


def model_of(prefix):
    model = predicting_model(seed=PREFIXES.index(prefix))
    return replace(model, classifier=replace(model.classifier, classes=CLASSES))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("prefixes")
    for prefix in PREFIXES:
        meterpress.generate(model_of(prefix), root / prefix, target="c", prefix=prefix)
    return root


def test_two_models_run_in_one_program_with_their_class_names(folders):
    main = "#include <stdio.h>\n"
    for prefix in PREFIXES:
        main += "".join(f'#include "{prefix}/{name.format(prefix)}"\n' for name in PUBLIC)
        main += USE.replace("meterpress", prefix).replace("METERPRESS", prefix.upper())
    (folders / "main.c").write_text(main + "int main(void) { use_gas_(); use_Meter2_(); }\n")
    sources = [str(path) for prefix in PREFIXES for path in folders.glob(f"{prefix}/{prefix}*.c")]
    tools.run("cc", "-std=c99", "-Wall", "-Werror", "main.c", *sources, folder=folders)
    identities = (codec_of(model_of(prefix)).profile.identity for prefix in PREFIXES)
    printed = tools.run(str(folders / "a.out"), folder=folders)
    assert printed.splitlines() == [" ".join([str(each), *CLASSES]) for each in identities]


def test_the_prefix_starts_each_file_and_public_macro(folders):
    names = {path.name for path in (folders / "gas").iterdir()}
    others = {name for name in names if not name.startswith("gas")}
    assert others == {"example.c", "packet_example.c", "manifest-c.json", "vectors.json"}
    for name in PUBLIC:
        text = (folders / "gas" / name.format("gas")).read_text()
        assert not re.search(r"(?i)meterpress_|#define (?!gas_)", text)


def test_renaming_twice_gives_the_usual_files():
    renaming = Prefix("gas").renaming(files := usual_files(model_of("gas")))
    assert renaming.files(renaming.files(files)) == files != renaming.files(files)


@pytest.mark.parametrize(
    ("prefix", "cause"),
    [
        *((bad, f"must be a letter .* not '{bad}'") for bad in ("", "1a", "a-b", "../a")),
        ("stdint", "--prefix stdint would hide the system's stdint.h"),
        ("example", "--prefix example would give a second example.c"),
        ("water", "already holds gas.c"),
    ],
)
def test_a_prefix_that_cannot_work_is_refused(prefix, cause, folders):
    folder = folders / ("gas" if prefix == "water" else "empty")
    before = set(folder.glob("*"))
    with pytest.raises(MeterpressError, match=cause):
        meterpress.generate(model_of("gas"), folder, target="c", prefix=prefix)
    assert set(folder.glob("*")) == before
