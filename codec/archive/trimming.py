"""The part of a model that an archive's rows need."""

from dataclasses import replace

from meterpress.quant.model import Model, Sketch


def trimmed(model: Model, has_sketches: bool) -> Model:
    """Without sketches among the rows, the decoder goes. So does the encoder, unless it classifies.

    The predictor always stays, since overlapping frames of any kind merge into exact ones.
    """
    if model.classifier is None:
        training = {name: each for name, each in model.training.items() if name != "settings"}
        model = replace(model, training=training)
    if has_sketches or model.sketch is None:
        return model
    # The oldest models are only a sketch, and a model cannot be empty.
    if model.classifier is None and (model.predictor or model.old_predictor):
        return replace(model, sketch=None, thresholds=(), later_sections=())
    first, *later = (replace(n, decoder=(), refiner=None, upsampler=None) for n in model.sections)
    return replace(model, sketch=first, later_sections=tuple(later))


def decodes_sketches(sketch: Sketch | None) -> bool:
    return sketch is not None and bool(sketch.decoder or sketch.upsampler)
