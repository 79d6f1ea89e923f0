"""Windows to an integer model: the float network, quantization-aware training, and export."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import NDArray

from meterpress.algos.dense import one_thread, seeded
from meterpress.algos.sketch.autoencoder import SketchAutoEncoder, from_stack
from meterpress.algos.sketch.network import (
    BATCH,
    Examples,
    Schedule,
    SketchNetwork,
    train,
    train_head,
)
from meterpress.algos.sketch.profiles import ProfileScaler, RepresentativeProfiles
from meterpress.algos.sketch.stacked import StackedAutoEncoder
from meterpress.base.arrays import Longs
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.codec.sketch.header import LARGEST_SKETCH, best_framing, smallest_sketch
from meterpress.flows.train.examples import draw_examples, draw_labelled
from meterpress.flows.train.settings import Settings
from meterpress.quant.model import Classifier, Framing, Model
from meterpress.quant.sketch.normaliser import normalise
from meterpress.quant.training import qat
from meterpress.readings.windows import Windows

_FLOAT_SHARE = 0.5
_MOST_FOR_FRAMING = 5000
_MOST_FOR_PROFILES = 50_000
_WIDEST_ON_ONE_THREAD = 256


@dataclass(frozen=True)
class FloatFit:
    """The float network, with what it trains on."""

    network: SketchNetwork
    examples: Examples
    labelled: Examples | None
    framing: Framing
    steps_left: int


def fit_model(
    windows: Windows, labels: Longs, classes: Sequence[str], settings: Settings
) -> tuple[Model, FloatFit]:
    """The model, whose tag is 0 until the caller sets it, and the fit that it was exported from."""
    # A missing framework should fail before the float network trains.
    qat.framework_called(settings.qat)
    is_small = max((windows.grid.length, *(settings.hidden or ()))) <= _WIDEST_ON_ONE_THREAD
    with seeded(settings.seed), one_thread() if is_small else nullcontext():
        fit = fit_floats(windows, labels if classes else None, settings)
        return fit_integers(fit, windows.grid, classes, settings), fit


def refit_classifier(
    fit: FloatFit, windows: Windows, labels: Longs, classes: Sequence[str], settings: Settings
) -> Classifier:
    """The quantized fit's classifier, after it has also learned these labels."""
    steps, random = max(settings.steps // 10, 1), np.random.default_rng(settings.seed)
    with seeded(settings.seed), one_thread():
        labelled = draw_labelled(windows, labels, fit.framing, steps * BATCH // 2, random)
        train_head(fit.network, labelled, steps, rate=3e-3)
        return qat.export_classifier(fit.network, labelled, classes)


def fit_floats(windows: Windows, labels: NDArray[np.int64] | None, settings: Settings) -> FloatFit:
    length, random = windows.grid.length, np.random.default_rng(settings.seed)
    check_size(settings.sketch_bytes, length)
    shaped = windows[useful(windows)]
    some = shaped[random.permutation(len(shaped))[:_MOST_FOR_FRAMING]]
    framing = best_framing(settings.sketch_bytes, normalise(some.counts, some.missing)[1])
    count = max(settings.steps * BATCH // 4, 8000)
    examples = draw_examples(shaped, framing, count, random)
    labelled = None
    if labels is not None:
        labelled = draw_labelled(windows, labels, framing, count // 2, random)

    steps = round(settings.steps * _FLOAT_SHARE)
    if settings.recipe == "paper":
        network = _paper_network(shaped, examples, labelled, settings)
        schedule = Schedule(steps, encoder=1e-2, decoder=1e-2)
        train(network, examples, labelled, schedule, "fine-tuning")
    else:
        network = _default_network(examples, labelled, settings, steps)
    return FloatFit(network, examples, labelled, framing, settings.steps - steps)


def fit_integers(fit: FloatFit, grid: Grid, classes: Sequence[str], settings: Settings) -> Model:
    """Quantizes the fit's network in place."""
    widths = settings.weight_bits, settings.activation_bits
    qat.quantize(fit.network, fit.examples, widths, qat.framework_called(settings.qat))
    qat.train_quantized(fit.network, fit.examples, fit.labelled, fit.steps_left)
    model = Model(grid, 0, qat.export_sketch(fit.network, fit.examples, fit.framing))
    if fit.labelled is not None:
        model = replace(model, classifier=qat.export_classifier(fit.network, fit.labelled, classes))
    return replace(model, training={"settings": asdict(settings)})


def check_size(size: int, length: int, section_bits: int = 0) -> None:
    if not (smallest := smallest_sketch(length, section_bits)) <= size <= LARGEST_SKETCH:
        raise MeterpressError(
            f"--sketch-bytes must be from {smallest}, which holds any window's total, "
            f"to {LARGEST_SKETCH}"
        )


def useful(windows: Windows) -> NDArray[np.bool_]:
    """Windows that are not constant; only the mostly complete ones, if they are half or more."""
    shaped = normalise(windows.counts, windows.missing)[1].exponent > 0
    if not shaped.any():
        raise MeterpressError("every window's readings are constant, so there is no shape to learn")
    complete = shaped & (windows.missing.mean(axis=1) <= 0.25)
    return complete if 2 * complete.sum() >= shaped.sum() else shaped


def _default_network(
    examples: Examples, labelled: Examples | None, settings: Settings, steps: int
) -> SketchNetwork:
    estimator = SketchAutoEncoder(
        settings.hidden or (),
        levels=settings.levels or (settings.latent_bits and 1 << settings.latent_bits),
        activation=settings.activation or "relu",
        steps=steps,
        random_state=settings.seed,
    )
    return estimator.fit(examples, labelled).network_


def _paper_network(
    windows: Windows, examples: Examples, labelled: Examples | None, settings: Settings
) -> SketchNetwork:
    """Sparse sigmoid layers, trained greedily on one representative profile a meter."""
    length, bits = windows.grid.length, settings.latent_bits or 8
    hidden = (length // 2, length // 4) if settings.hidden is None else settings.hidden
    fitting = min(max(int(np.median(examples.room)) // bits, 1), length)
    latents = len(settings.levels) if settings.levels else fitting
    windows = windows[:_MOST_FOR_PROFILES]
    scaled = ProfileScaler().fit_transform(np.where(windows.missing, np.nan, windows.counts))
    profiles = RepresentativeProfiles().fit(scaled, windows.keys["meter"].to_numpy()).profiles_
    if not len(profiles):
        raise MeterpressError("the paper's recipe needs a meter with a reading in every slot")
    stack = StackedAutoEncoder(
        (*hidden, latents), max_iter=min(500, settings.steps // 10), random_state=settings.seed
    )
    return from_stack(stack.fit(profiles), bits, examples, labelled)
