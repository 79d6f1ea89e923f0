"""Windows to the integer predictor behind exact and bounded frames."""

from collections.abc import Iterator

import numpy as np

from meterpress.algos.dense import seeded
from meterpress.algos.exact.predictor import ReadingPredictor, Symbols, train_predictor
from meterpress.base.arrays import Longs, Mask
from meterpress.codec.exact.examples import examples_of
from meterpress.codec.exact.lattice import Counts
from meterpress.codec.exact.prediction import BLOCK, Context
from meterpress.flows.train.settings import ExactSettings
from meterpress.quant.exact.history import Program
from meterpress.quant.exact.mixture import OUTPUT
from meterpress.quant.exact.predictor import LARGEST_BOUND, Predictor
from meterpress.quant.exact.presets import PRESETS, Preset
from meterpress.quant.exact.spec import FEATURE
from meterpress.quant.training import qat
from meterpress.quant.training.calibration import Calibrated
from meterpress.readings.windows import Windows

_ACTIVATION_BITS = 8
_READINGS_A_STEP, _MOST_READINGS = 1000, 6_000_000
_OTHER_BOUNDS, _QUANTIZED_SHARE = 0.25, 0.25
# The shares of the examples from a window alone, from one with context, and from long frames.
_ALONE, _WITH_CONTEXT, _LONG = 0.4, 0.25, 0.35
_LONG_WINDOWS = 28


def fit_predictor(windows: Windows, bound: int, settings: ExactSettings) -> Predictor:
    """It trains mostly at the error `bound`, in counts, and otherwise at random bounds."""
    # A missing framework should fail before the float network trains.
    qat.framework_called(settings.qat)
    preset, random = PRESETS[settings.predictor], np.random.default_rng(settings.seed)
    preset = preset._replace(hidden=settings.predictor_units or preset.hidden)
    readings = min(settings.steps * _READINGS_A_STEP, _MOST_READINGS)
    examples = joined(draw_examples(windows, preset, bound, _OTHER_BOUNDS, readings, random))
    return fit_to_examples(examples, preset, bound, settings.steps, settings.qat, settings.seed)


def fit_to_examples(
    examples: Symbols, preset: Preset, bound: int, steps: int, framework: str, seed: int
) -> Predictor:
    fitted = ReadingPredictor(preset.hidden, steps=steps, batch=preset.batch, random_state=seed)
    dense = fitted.fit(examples).network_
    with seeded(seed):
        sample, bits = examples.draw(4096)[0], (preset.weight_bits, _ACTIVATION_BITS)
        calibrated = Calibrated.from_float(dense, sample, FEATURE, OUTPUT, *bits)
        network = qat.framework_called(framework)(calibrated)
        train_predictor(network, examples, round(steps * _QUANTIZED_SHARE), preset.batch, 2e-3)
    return Predictor(preset.spec, qat.export_trained(network, sample), bound)


def joined(parts: Iterator[Symbols]) -> Symbols:
    features, symbols = zip(*((each.features, each.symbols) for each in parts), strict=True)
    return Symbols(np.concatenate(features), np.concatenate(symbols), 2.0**-FEATURE.frac)


def draw_examples(
    windows: Windows,
    preset: Preset,
    bound: int,
    other_bounds: float,
    readings: int,
    random: np.random.Generator,
) -> Iterator[Symbols]:
    """About that many readings, from frames of each sort that the predictor will meet."""
    period = windows.grid.length
    program, timeline = Program.of(preset.spec, period), _Timeline(windows)
    before = -(-program.depth // period)
    sorts = (_ALONE, 0, 1), (_WITH_CONTEXT, before, 1), (_LONG, 0, _LONG_WINDOWS)
    for share, earlier, span in sorts:
        count = int(share * readings) // (span * period) + 1
        firsts = np.resize(random.permutation(len(windows)), count)
        for rows in np.array_split(firsts, -(-count // BLOCK)):
            counts, missing = timeline.around(rows, 0, span)
            bounds = _bounds(counts, missing, bound, other_bounds, random)
            context = _as_context(*timeline.around(rows, -earlier, 0), period, random)
            yield Symbols(*examples_of(program, counts, missing, bounds, context), 1)


class _Timeline:
    """Finds the windows before and after others. They are sorted by meter and start."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        span = windows.grid.interval * windows.grid.length
        numbers = windows.keys["start"].to_physical().to_numpy() // span
        self._places = (windows.meters << 40) + numbers - numbers.min()

    def around(self, rows: Longs, first: int, last: int) -> tuple[Counts, Mask]:
        """For each of the rows, the slots from `first` windows after its start up to `last`."""
        wanted = self._places[rows, None] + np.arange(first, last)
        found = np.searchsorted(self._places, wanted).clip(max=len(self._places) - 1)
        missing = self._windows.missing[found] | (self._places[found] != wanted)[..., None]
        counts = self._windows.counts[found].astype(np.int32)
        return counts.reshape(len(rows), -1), missing.reshape(len(rows), -1)


def _bounds(
    counts: Counts, missing: Mask, bound: int, others: float, random: np.random.Generator
) -> Longs:
    """Random bounds are log-uniform, relative to the power of two above the frame's range."""
    readings = np.where(missing, np.nan, counts)
    ranges = np.nan_to_num(np.fmax.reduce(readings, axis=1) - np.fmin.reduce(readings, axis=1))
    drawn = np.exp2(np.frexp(ranges)[1] + random.uniform(-11, 0.5, len(counts)))
    chosen = np.where(random.random(len(counts)) < others, drawn, bound)
    return chosen.clip(max=LARGEST_BOUND).astype(np.int64)


def _as_context(counts: Counts, missing: Mask, period: int, random: np.random.Generator) -> Context:
    """A quarter of the rows lack their latest slots, as when an acknowledgement is late."""
    withheld = random.integers(period, size=len(counts)) * (random.random(len(counts)) < 0.25)
    late = np.arange(counts.shape[1]) >= counts.shape[1] - withheld[:, None]
    return Context(counts.astype(np.int64), missing | late)
