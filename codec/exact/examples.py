"""What the predictor would see and have to predict, for training it."""

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Bytes, Longs, Mask
from meterpress.base.kernels import kernel, wide
from meterpress.codec.exact.header import HEADER, Header
from meterpress.codec.exact.lattice import Counts, plan_predicted, quotient_of, symbol_of
from meterpress.codec.exact.prediction import Context, start_history
from meterpress.quant.exact.history import Program, advance, describe
from meterpress.quant.exact.spec import SYMBOLS


@kernel
def examples_of(
    program: Program, counts: Counts, missing: Mask, bounds: Longs, context: Context
) -> tuple[Bytes, NDArray[np.int16]]:
    """Each row is a frame. For each present reading: its features; and its symbol, the lowest
    symbol and the centres."""
    headers: Header = np.zeros(len(counts), HEADER)
    multiples = np.empty_like(counts)
    for row, header in enumerate(headers):
        header.bound, header.context = bounds[row], 1
        plan_predicted(counts[row], missing[row], program.period, header, multiples[row])
    past, at = start_history(program, headers, context), 0
    features = np.empty((headers.present.sum(), program.features), np.uint8)
    symbols = np.empty((len(features), 2 + program.centres), np.int16)
    for slot in range(counts.shape[1]):
        describe(program, past, slot)
        for row, header in enumerate(headers):
            if not missing[row, slot]:
                symbol = symbol_of(header, quotient_of(header, wide(multiples[row, slot])))
                past.past[past.start + slot, row] = symbol
                symbols[at, 0], symbols[at, 1] = symbol, -SYMBOLS * header.negative
                for index in range(program.features):
                    features[at, index] = past.values[index, row]
                for index in range(program.centres):
                    symbols[at, 2 + index] = past.values[program.features + index, row]
                at += 1
        advance(program, past, slot)
    return features, symbols
