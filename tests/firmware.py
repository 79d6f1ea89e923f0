"""Models that put the C's exact encoder to work."""

from dataclasses import replace

import numpy as np
from specs import random_spec
from support import random_network

from meterpress.base.grid import Grid
from meterpress.quant.exact.mixture import OUTPUT
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.exact.spec import FEATURE, Op
from meterpress.quant.layers import Network
from meterpress.quant.model import Model


def every_operation(seed, length, **sizes):
    """A random specification, with its first centres on the last symbol."""
    spec = random_spec(seed, length, **sizes)
    last = [step.op for step in spec.program].index(Op.LAST)
    return replace(spec, centres=(last, last, last, *spec.centres))


def broad_model(spec, length, bound=0, hidden=(5,)):
    """Random 8-bit weights, whose distributions are broad enough to beat bit packing.

    A packed frame would hide any fault in the predictor.
    """
    sizes = [len(spec.features), *hidden, 2 * len(spec.centres)]
    network = random_network(np.random.default_rng(0), sizes, FEATURE, OUTPUT, weight_bits=8)
    *first, last = network.layers
    weight = replace(last.weight, frac=last.weight.frac + 2)
    usual = np.column_stack(
        [[128] * len(spec.centres), np.resize([100, 70, 125], len(spec.centres))]
    )
    bias = last.bias + (usual.ravel() << last.shift + 2).astype(np.int32)
    last = replace(last, weight=weight, bias=bias)
    predictor = Predictor(spec, Network((*first, last)), bound)
    return Model(Grid(1_000_000, length, 1), 9, predictor=predictor)
