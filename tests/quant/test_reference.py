"""The reference arithmetic against values worked out without it."""

import numpy as np
import pytest
from support import random_network

from meterpress.quant.fixed import Fixed, round_half_even
from meterpress.quant.layers import Layer
from meterpress.quant.sketch.normaliser import normalise
from meterpress.quant.sketch.softmax import Softmax

BYTE = Fixed(8, True, 0)


def one_neuron(activation, output, table=None, frac=2):
    """(x + 2) / 2 ** frac."""
    table = None if table is None else np.array(table, np.int16)
    parts = np.array([[1]], np.int8), np.array([2], np.int32)
    layer = Layer(*parts, activation, BYTE, Fixed(4, True, frac), output, table)
    return lambda *values: layer(np.array(values)[:, None])[:, 0].tolist()


def test_ties_go_to_the_even_neighbour():
    assert [round_half_even(n, 1) for n in (-5, -3, -1, 1, 3, 5, 6)] == [-2, -2, 0, 0, 2, 2, 3]
    assert one_neuron("linear", BYTE)(-12, -8, -4, 0, 1, 4, 8) == [-2, -2, 0, 0, 1, 2, 2]


def test_results_saturate():
    assert one_neuron("linear", Fixed(3, True, 0))(-128, 127) == [-4, 3]
    assert one_neuron("relu", Fixed(3, False, 0))(-128, 10, 127) == [0, 3, 7]


def test_prelu_rounds_before_and_after_its_slope():
    assert one_neuron("prelu", BYTE, [8])(-42, -26, -10, 38) == [-2, -2, 0, 10]


def test_sigmoid_indexes_its_table_in_64ths_from_minus_eight():
    lookup = one_neuron("sigmoid", Fixed(10, False, 10), range(1024), frac=6)
    assert lookup(-2, 62, -66) == [512, 576, 448]


@pytest.mark.parametrize(("inputs", "weight_bits"), [(96, 4), (2048, 8)])
def test_accumulators_hold_the_worst_case_exactly(inputs, weight_bits):
    random = np.random.default_rng(0)
    [layer] = random_network(
        random, [inputs, 5], Fixed(10, False, 0), BYTE, weight_bits=weight_bits
    ).layers
    worst = 1023 * np.concatenate([layer.weights > 0, layer.weights < 0])
    sums = worst @ layer.weights.T.astype(np.int64) + layer.bias
    np.testing.assert_array_equal(layer.accumulate(worst), sums)
    assert (
        2 ** (layer.accumulator_bits - 3) < np.abs(sums).max() <= 2 ** (layer.accumulator_bits - 1)
    )
    assert layer.accumulator_bits <= layer.widest_accumulator_bits


def test_the_normaliser():
    counts = np.array(
        [[999, 100, 400, 999, 250], [7] * 5, [-(2**31), 2**31 - 1, 0, 0, 0]], np.int32
    )
    shapes, header = normalise(counts, counts == 999)
    # A range of 300 has 9 bits, and 300 * 6 / 8 is the most that stays under 256.
    assert shapes.tolist() == [[0, 0, 225, 225, 112], [0] * 5, [0, 255, 128, 128, 128]]
    assert header.total.tolist() == [750, 35, -1]
    assert header.total_bits.tolist() == [11, 7, 1]
    assert (header.exponent.tolist(), header.gain.tolist()) == ([9, 0, 32], [6, 7, 4])
    assert header.negative.tolist() == [False, False, True]


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_softmax_is_close_to_the_real_one(classes):
    logits = (
        np.random.default_rng(0).normal(0, 40, (5000, classes)).clip(-128, 127).astype(np.int16)
    )
    real = np.exp(logits / 16)
    ours = Softmax.for_classes(classes)(logits) / 256
    np.testing.assert_allclose(ours, real / real.sum(axis=1, keepdims=True), atol=0.015)


def test_softmax_on_worked_examples():
    # exp(-1) is 94 / 256, and 1 / (350 / 256) is 187 / 256.
    assert Softmax.for_classes(2)(np.array([[16, 0], [5, 5], [-128, 127]])).tolist() == [
        [187, 69],
        [128, 128],
        [0, 255],
    ]
