"""The ECP5's and Gowin's netlists against the reference. test_cores.py has the iCE40's."""

import netlists
import pytest
from support import predicting_model, thorough

from meterpress.base import tools
from meterpress.boards.definitions import board_called
from meterpress.rtl.contents import Options
from meterpress.rtl.design import write_design
from meterpress.rtl.ip.files import write_ip

# A short window makes quick exact frames. The sketch's weights must still fill a block RAM.
SHAPE = {"length": 5, "hidden": (16,), "levels": (16,) * 13, "size": 12, "weight_bits": 8}


@pytest.mark.parametrize("board", [thorough("ulx3s"), "tangnano9k"])
def test_the_netlist_is_equal_until_a_weight_is_flipped(board, tmp_path):
    model, later = (predicting_model(**SHAPE, classes=2, head=(), seed=seed) for seed in range(2))
    options, toolchain = Options(lanes=2), board_called(board).toolchain
    write_design(model, options, tmp_path)
    write_ip(model, options, tmp_path, later)
    netlist = netlists.synthesize(toolchain, tmp_path, options.prefix)
    assert "RAM16S" not in netlist, "Gowin's LUT RAMs are reported to lose their initial contents"
    assert "PASSED" in netlists.run_bench(toolchain, netlist, tmp_path, options.prefix)

    flipped = netlists.with_a_bit_flipped(netlist, ".weights.", 7)
    with pytest.raises(tools.ToolFailed, match=r"FAILED: frame beat \d+: expected"):
        netlists.run_bench(toolchain, flipped, tmp_path, options.prefix)
