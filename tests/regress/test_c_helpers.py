"""Each public header's list of the compiler's helpers, against the objects' undefined symbols."""

import re

import pytest
from compiler_helpers import BUILDS, PARTS, helpers_called

from meterpress.hls.c.folder import usual_files, write_files
from meterpress.hls.c.helpers import LEVELS


def listed(header, processor):
    [names] = re.findall(rf" {re.escape(processor)}, GCC \d+:(.*\n(?: \* {{8}}.*\n)*)", header)
    return set(re.findall(r"\w+", names)) - {"none"}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(
    ("processor", "levels"),
    [
        ("Cortex-M0+ hosted", ("-O0", "-O2")),
        *(
            pytest.param(f"Cortex-{name}", LEVELS, marks=pytest.mark.thorough)
            for name in ("M0+", "M0+ hosted", "M4", "M4 hosted")
        ),
    ],
    ids=lambda each: "".join(each),
)
def test_a_header_lists_just_the_helpers_that_its_code_calls(part, processor, levels, tmp_path):
    header, sources, models = PARTS[part]
    write_files(files := usual_files(models[0]()), tmp_path)
    called = helpers_called(BUILDS[processor, "GCC"], sources, tmp_path, levels)
    assert called == listed(files[header], processor)
