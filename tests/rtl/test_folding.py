"""How a budget of cycles picks the core's arrangement."""

from dataclasses import replace

import numpy as np
import pytest
from support import predicting_model, random_model

import meterpress
from meterpress import MeterpressError
from meterpress.quant.layers import Network, least_slope
from meterpress.rtl.contents import Options
from meterpress.rtl.folding import budget_for, expected_cycles, folded
from meterpress.rtl.layout import Layout

MODEL = predicting_model(length=96, levels=(4,) * 40, size=16)


@pytest.mark.parametrize(("exact_only", "least"), [(False, 96), (True, 12)])
def test_a_larger_budget_is_met_with_fewer_multipliers(exact_only, least):
    chosen = {least << n: None for n in range(8)}
    for cycles in chosen:
        options = folded(MODEL, Options(cycles=cycles, exact_only=exact_only))
        chosen[cycles] = Layout.of(MODEL, options)
        assert expected_cycles(chosen[cycles]) <= cycles
    multipliers = [each.multipliers for each in chosen.values()]
    assert multipliers == sorted(multipliers, reverse=True)
    assert multipliers[0] > 10
    assert chosen[least << 7].contents.options == Options(1, exact_only=exact_only)


def test_a_core_with_both_gives_an_exact_reading_its_share():
    layout = Layout.of(MODEL, Options(cycles=budget_for(MODEL, Options(), 16)))
    assert 96 < layout.sketch.cycles <= 128
    assert 12 < layout.exact.cycles <= 16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cycles": 95}, "at least 96 cycles a window"),
        ({"cycles": 11, "exact_only": True}, "at least 12 cycles"),
        ({"cycles": 0}, "--cycles must be 1 or more"),
        ({"cycles": 200, "lanes": 2}, "give one of them"),
        ({"dsps": True}, "--dsps needs --cycles"),
    ],
)
def test_an_impossible_design_is_refused_with_the_cause(options, message, tmp_path):
    with pytest.raises(MeterpressError, match=message):
        meterpress.generate(MODEL, tmp_path, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("bits", [2, 5])
def test_a_slope_that_overflows_its_activation_is_refused(bits):
    model = random_model(hidden=(4,), activation="prelu", bits=bits)
    first, last = model.sketch.encoder.layers

    def with_slope(slope):
        layer = replace(first, table=np.full_like(first.table, slope))
        largest = layer.activate(np.full((4, 1), layer.output.low)).max()
        return largest, replace(model, sketch=replace(model.sketch, encoder=Network((layer, last))))

    largest, fitting = with_slope(least_slope(first.output))
    assert largest == first.output.high
    Layout.of(fitting, Options(cycles=100))
    largest, overflowing = with_slope(least_slope(first.output) - 1)
    assert largest > first.output.high
    with pytest.raises(MeterpressError, match="train it again"):
        Layout.of(overflowing, Options(cycles=100))
