"""Predictors that no preset resembles."""

import numpy as np
from support import random_network

from meterpress.base.grid import Grid
from meterpress.quant.exact.mixture import OUTPUT
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.exact.spec import BYTE_OPS, FEATURE, SYMBOLS, Candidate, Op, Spec, Step
from meterpress.quant.model import Model


def random_spec(seed, length, centres=3, candidates=6, rounds=2):
    """Each operation `rounds` times, on any earlier values. Every value reaches the network."""
    random, program = np.random.default_rng(seed), []

    def pick(choices):
        return int(random.choice(choices))

    def age():
        days = pick([0, 0, 0, 1, 1, 2])
        return days, pick(range(-min(length, 1024), 2) if days else range(min(length, 12)))

    for op in list(Op) * rounds:
        earlier = range(len(program))
        match op:
            case Op.CONSTANT:
                operands = (pick([-SYMBOLS, -3, 0, SYMBOLS - 1]),)
            case Op.BACK:
                operands = age()
            case Op.MATCH | Op.DISTANCE:
                operands = (pick([0, 1, 2, 7]),)
            case Op.AVERAGE:
                operands = pick([n for n in earlier if program[n].op in BYTE_OPS]), pick([1, 2, 10])
            case _:
                operands = (pick(earlier), pick(earlier)) if op >= Op.MIN else ()
        program.append(Step(op, *operands))
    wide = [n for n, step in enumerate(program) if step.op not in BYTE_OPS]
    program += [Step(Op.ABOVE, n, pick(wide)) for n in wide]
    features = random.permutation([n for n, step in enumerate(program) if step.op in BYTE_OPS])
    return Spec(
        tuple(program),
        tuple(features.tolist()),
        tuple(pick(wide) for _ in range(centres)),
        tuple(Candidate(*age(), pick(range(1, 16))) for _ in range(candidates)),
    )


def model_with(spec, length, bound=0):
    sizes = [len(spec.features), 5, 2 * len(spec.centres)]
    network = random_network(np.random.default_rng(0), sizes, FEATURE, OUTPUT)
    return Model(Grid(1_000_000, length, 1), 9, predictor=Predictor(spec, network, bound))
