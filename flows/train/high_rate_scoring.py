"""How well a model's gate sorts windows, and how well their latents tell the section."""

import numpy as np

from meterpress.algos.high_rate.frequency import FrequencySelector
from meterpress.algos.high_rate.latent_analysis import DecoderSelector
from meterpress.codec.sketch.coding import sketch_fields
from meterpress.quant.model import Model
from meterpress.quant.sketch.normaliser import normalise
from meterpress.readings.windows import Windows

_MOST_WINDOWS = 3000


def score_selection(model: Model, seen: Windows, unseen: Windows) -> dict[str, float]:
    """Shares of the `unseen` windows. On `seen`, the spectrum's sections match the gate's."""
    samples = [each[:: len(each) // _MOST_WINDOWS + 1] for each in (seen, unseen)]
    known, tested = (sketch_fields(model, each.counts, each.missing) for each in samples)
    if len(np.unique(known.section)) < 2:
        return {}
    before, after = (
        FrequencySelector().high_power(normalise(n.counts, n.missing)[0].astype(float))
        for n in samples
    )
    below = np.cumsum(np.bincount(known.section, minlength=len(model.sections)))[:-1]
    by_spectrum = np.searchsorted(np.quantile(before, below / len(before)), after, side="right")
    guessed = DecoderSelector().fit(known.latents, known.section).predict(tested.latents)
    return {
        "gate_agrees_with_spectrum": float((by_spectrum == tested.section).mean()),
        "section_guessed_from_latents": float((guessed == tested.section).mean()),
    }
