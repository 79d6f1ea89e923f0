"""Windows to the integer predictor behind exact and bounded frames."""

import numpy as np

from meterpress.algos.dense import seeded
from meterpress.algos.exact.predictor import ReadingPredictor, Symbols, train_predictor
from meterpress.codec.exact.encoder import predictor_examples
from meterpress.codec.exact.plan import LARGEST_BOUND
from meterpress.quant.exact.history import FEATURE
from meterpress.quant.exact.mixture import OUTPUT
from meterpress.quant.model import Predictor
from meterpress.quant.sketch.normaliser import normalise
from meterpress.quant.training import qat
from meterpress.quant.training.draft import Draft
from meterpress.readings.windows import Windows

_WEIGHT_BITS, _ACTIVATION_BITS = 6, 8
_READINGS_A_STEP, _MOST_READINGS = 700, 4_000_000
_OTHER_BOUNDS, _QUANTIZED_SHARE = 0.25, 0.25


def fit_predictor(windows: Windows, bound: int, steps: int, framework: str, seed: int) -> Predictor:
    """Mostly for `bound`, in counts, and the rest of the time for any other."""
    random = np.random.default_rng(seed)
    count = min(steps * _READINGS_A_STEP, _MOST_READINGS) // windows.grid.length + 1
    drawn = windows[np.resize(random.permutation(len(windows)), count)]
    ranges = np.exp2(normalise(drawn.counts, drawn.missing)[1].exponent)
    others = (ranges * np.exp2(random.uniform(-11, 0.5, count))).clip(max=LARGEST_BOUND)
    bounds = np.where(random.random(count) < _OTHER_BOUNDS, others, bound).astype(np.int64)
    examples = Symbols(
        *predictor_examples(drawn.counts.astype(np.int32), drawn.missing, bounds),
        2.0**-FEATURE.frac,
    )

    dense = ReadingPredictor(steps=steps, random_state=seed).fit(examples).network_
    with seeded(seed):
        sample = examples.draw(4096)[0]
        draft = Draft.from_float(dense, sample, FEATURE, OUTPUT, _WEIGHT_BITS, _ACTIVATION_BITS)
        network = qat.framework_called(framework)(draft)
        train_predictor(network, examples, round(steps * _QUANTIZED_SHARE), 3e-3)
    return Predictor(qat.export_trained(network, sample), bound)
