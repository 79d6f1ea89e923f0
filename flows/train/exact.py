"""Windows to the integer predictor behind exact and bounded frames."""

import numpy as np

from meterpress.algos.dense import seeded
from meterpress.algos.exact.predictor import ReadingPredictor, Symbols, train_predictor
from meterpress.codec.exact.encoder import predictor_examples
from meterpress.codec.exact.plan import LARGEST_BOUND
from meterpress.quant.exact.history import FEATURE
from meterpress.quant.exact.mixture import OUTPUT
from meterpress.quant.model import Predictor
from meterpress.quant.training import qat
from meterpress.quant.training.calibration import Calibrated
from meterpress.readings.windows import Windows

_WEIGHT_BITS, _ACTIVATION_BITS = 6, 8
_READINGS_A_STEP, _MOST_READINGS = 700, 4_000_000
_OTHER_BOUNDS, _QUANTIZED_SHARE = 0.25, 0.25


def fit_predictor(windows: Windows, bound: int, steps: int, framework: str, seed: int) -> Predictor:
    """It trains mostly at the error `bound`, in counts, and otherwise at random bounds."""
    # A missing framework should fail before the float network trains.
    trainable = qat.framework_called(framework)
    random = np.random.default_rng(seed)
    count = min(steps * _READINGS_A_STEP, _MOST_READINGS) // windows.grid.length + 1
    drawn = windows[np.resize(random.permutation(len(windows)), count)]
    readings = np.where(drawn.missing, np.nan, drawn.counts)
    ranges = np.nan_to_num(np.fmax.reduce(readings, axis=1) - np.fmin.reduce(readings, axis=1))
    # Random bounds are log-uniform, relative to the power of two above the window's range.
    scales = np.exp2(np.frexp(ranges)[1])
    others = (scales * np.exp2(random.uniform(-11, 0.5, count))).clip(max=LARGEST_BOUND)
    bounds = np.where(random.random(count) < _OTHER_BOUNDS, others, bound).astype(np.int64)
    features, symbols = predictor_examples(drawn.counts.astype(np.int32), drawn.missing, bounds)
    examples = Symbols(features, symbols, 2.0**-FEATURE.frac)

    dense = ReadingPredictor(steps=steps, random_state=seed).fit(examples).network_
    with seeded(seed):
        sample = examples.draw(4096)[0]
        bits = _WEIGHT_BITS, _ACTIVATION_BITS
        network = trainable(Calibrated.from_float(dense, sample, FEATURE, OUTPUT, *bits))
        train_predictor(network, examples, round(steps * _QUANTIZED_SHARE), 3e-3)
    return Predictor(qat.export_trained(network, sample), bound)
