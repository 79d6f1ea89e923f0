"""The C library for packets. `verify` compares it with the reference in test_c.py too."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import exact_only_model

import meterpress
from meterpress.base import tools
from meterpress.codec.packets.blob import blob_of
from meterpress.hls.c.folder import write_folder
from meterpress.hls.c.packets import BLOB_FILE, METER_FILES
from meterpress.hls.c.prefix import Prefix
from meterpress.sim.harness.c_builds import build_natively
from meterpress.sim.harness.packet_runs import PACKET_FILES, QUICK

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")
MODEL = exact_only_model(bound=3)
FIRMWARE = """#include "meterpress_packet.h"
static meterpress_meter meter;
static meterpress_channel channel;
int main(void) {
    return meterpress_begin(&meter, meterpress_blob, METERPRESS_BLOB_BYTES, &channel, 1);
}
"""


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    write_folder(MODEL, folder := tmp_path_factory.mktemp("c"), Prefix())
    return folder


def test_no_damaged_blob_or_packet_makes_the_library_misbehave(design, tmp_path):
    sources = [Path(__file__).with_name("packet_fuzz.c"), *(design / n for n in PACKET_FILES)]
    build_natively([*STRICT, *QUICK, f"-I{design}", *map(str, sources)], tmp_path / "fuzz")
    printed = tools.run(str(tmp_path / "fuzz"), "1", "1000", folder=tmp_path)
    loaded, decoded, passed = map(int, printed.split())
    assert 100 < loaded < 900
    assert decoded > 400
    assert passed == 0


def test_files_with_different_capacities_do_not_link(design, tmp_path):
    folder = shutil.copytree(design, tmp_path / "c")
    (folder / "main.c").write_text(FIRMWARE)
    tools.run("cc", "-c", *METER_FILES, folder=folder)
    objects = [name.replace(".c", ".o") for name in METER_FILES]
    tools.run("cc", "main.c", *objects, folder=folder)
    assert tools.run(str(folder / "a.out"), folder=folder) == ""
    for name in ("VALUES", "WIDTH", "DEPTH", "QUEUE_WORDS"):
        with pytest.raises(tools.ToolFailed) as failure:
            tools.run("cc", f"-DMETERPRESS_{name}=999", "main.c", *objects, folder=folder)
        assert "undefined reference to `meterpress_begin_" in failure.value.log


def test_the_folder_has_the_blob_unless_the_interval_is_not_whole_seconds(design, tmp_path):
    assert (design / BLOB_FILE).read_bytes() == blob_of(MODEL)
    quick = replace(MODEL, grid=replace(MODEL.grid, interval=500_000))
    files = meterpress.generate(quick, tmp_path, target="c")["files"]
    assert "meterpress_exact.c" in files
    assert not [name for name in files if "packet" in name or name == BLOB_FILE]
