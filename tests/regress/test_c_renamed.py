import pytest
from mutations import edit
from support import random_model

import meterpress


def test_verify_runs_a_folder_with_a_prefix_as_it_stands(tmp_path):
    meterpress.generate(model := random_model(), tmp_path, target="c", prefix="gas")
    options = {"target": "c", "design": tmp_path, "simulator": "native"}
    edit(tmp_path / "gas.h", r"\A", "/* A comment. */\n")
    assert meterpress.verify(model, **options)["edited"] == ["gas.h"]
    # This is the name that the harness compiles it under, and no build of the folder has it.
    edit(tmp_path / "gas.c", "gas_model.h", "meterpress_model.h")
    with pytest.raises(meterpress.Mismatch, match=r"meterpress_model.h(?s:.*)Changed in .*: gas.c"):
        meterpress.verify(model, **options)
