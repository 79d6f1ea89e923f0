"""The `train` job: readings and labels to a model, scored on meters that it did not see."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from meterpress.base.arrays import Longs, Mask
from meterpress.base.errors import MeterpressError
from meterpress.base.options import flag_of, takes
from meterpress.base.outputs import check_output
from meterpress.flows.analytics.scale import levels_of, scale_record
from meterpress.flows.data.compression import in_counts
from meterpress.flows.train.inputs import Inputs
from meterpress.flows.train.options import Training, TrainOptions
from meterpress.flows.train.scoring import calibration_record, hold_out, score
from meterpress.flows.train.settings import (
    ExactSettings,
    HostSettings,
    SelectiveSettings,
    Settings,
    predictor_settings,
)
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.model import TAG_BITS, HostModel, Model
from meterpress.quant.storage import AnyModel, load_meter_model, model_hash, save_model
from meterpress.readings.gridding import float_grid, to_float_windows
from meterpress.readings.labels import UNLABELLED
from meterpress.readings.windows import Windows


@takes(TrainOptions)
def train(options: TrainOptions) -> AnyModel:
    """Train a model on readings, and save it if `output` is given.

    The default model makes exact frames, bounded frames and sketches; with `labels` it also
    classifies. With `exact_only` it makes just the first two, and trains in a fraction of the time.
    `inspect(model)["held_out"]` has its figures on meters that training did not see.

    Example:
        model = meterpress.train("readings.csv", labels="labels.csv", label="heating")
    """
    trainer, settings, extras = _KINDS["exact" if options.exact_only else options.kind]
    which = "--exact-only" if options.exact_only else f"--kind {options.kind}"
    if options.exact_only and options.kind != "sae":
        raise MeterpressError(f"--exact-only serves any rate; leave --kind {options.kind} out")
    named = {n for n in ("resolution", "like", "labels") if getattr(options, n) is not None}
    if foreign := (options.changed(Training).keys() | named) - {*vars(settings()), *extras}:
        raise MeterpressError(f"{flag_of(min(foreign))} does not apply to {which}")
    check_output(options.output, options.data, options.labels, options.like)
    inputs = Inputs(options.data, options.reading, options.window, options.labels, options.label)
    model = trainer(inputs, options)
    if options.output is not None:
        save_model(model, options.output)
    return model


def _train_exact(inputs: Inputs, options: TrainOptions) -> Model:
    pattern = None if options.like is None else load_meter_model(options.like)
    like = predictor_settings(pattern) if pattern else {}
    chosen = ExactSettings(**like | options.changed(Training))
    windows = inputs.windows(options.resolution, pattern.grid if pattern else None)
    held = hold_out(windows.keys, np.full(len(windows), UNLABELLED), chosen)
    return train_exact_on(windows, held, chosen)


def _train_sae(inputs: Inputs, options: TrainOptions) -> Model:
    """With `like`, the model takes that one's shape, so that it loads into the same hardware."""
    pattern = None if options.like is None else load_meter_model(options.like)
    if pattern is not None and pattern.sketch is None:
        raise MeterpressError("the model of --like has no sketch, so pass --exact-only too")
    chosen = Settings(**(_shape_of(pattern) if pattern else {}) | options.changed(Training))
    windows = inputs.windows(options.resolution, pattern.grid if pattern else None)
    classes, codes = inputs.classes(windows.keys, windows.missing)
    if pattern is not None:
        needed = len(pattern.classifier.classes) if pattern.classifier else 0
        if len(classes) != needed:
            raise MeterpressError(f"--like needs that model's {needed} classes, not {len(classes)}")
    held = hold_out(windows.keys, codes, chosen)
    return train_on(windows, codes, classes, held, chosen, every_label=True)


def _train_fs_ae(inputs: Inputs, options: TrainOptions) -> Model:
    if inputs.labels is not None:
        raise MeterpressError("--kind fs-ae has no classifier; train one with --kind bigru")
    chosen = SelectiveSettings(**options.changed(Training))
    windows = inputs.windows(options.resolution)
    held = hold_out(windows.keys, inputs.classes(windows.keys)[1], chosen)
    from meterpress.flows.train.high_rate import fit_selective
    from meterpress.flows.train.high_rate_scoring import score_selection

    seen, unseen = windows[~held], windows[held]
    model = replace(fit_selective(seen, chosen), predictor=_predictor(seen, chosen))
    training = model.training | {"windows": len(seen)}
    if held.any():
        training["held_out"] = score(model, unseen) | score_selection(model, seen, unseen)
    return _tagged(replace(model, training=training), chosen.tag)


def _train_bigru(inputs: Inputs, options: TrainOptions) -> HostModel:
    if inputs.labels is None:
        raise MeterpressError("--kind bigru needs --labels and --label; cluster can make some")
    chosen = HostSettings(**options.changed(Training))
    table = inputs.table()
    days = to_float_windows(table, float_grid(table, inputs.window))
    classes, codes = inputs.classes(days.keys, days.missing)
    from meterpress.flows.train.bigru import train_host_model

    return train_host_model(days, codes, classes, hold_out(days.keys, codes, chosen), chosen)


# By kind: its trainer, its settings, and the further options that it takes.
_KINDS: dict[str, tuple[Callable[[Inputs, TrainOptions], AnyModel], type, set[str]]] = {
    "exact": (_train_exact, ExactSettings, {"resolution", "like"}),
    "sae": (_train_sae, Settings, {"resolution", "like", "labels"}),
    "fs-ae": (_train_fs_ae, SelectiveSettings, {"resolution", "labels"}),
    "bigru": (_train_bigru, HostSettings, {"labels"}),
}


def train_on(
    windows: Windows,
    labels: Longs,
    classes: list[str],
    held: Mask,
    settings: Settings,
    every_label: bool = False,
) -> Model:
    """Fit to the windows that are not `held`, and score on those that are.

    With `every_label`, the classifier then learns the held windows' labels too.
    """
    from meterpress.flows.train.sketch import fit_model, refit_classifier

    seen = windows[~held]
    model, fit = fit_model(seen, labels[~held], classes, settings)
    model = replace(model, predictor=_predictor(seen, settings))
    model = scored(model, windows, labels, held, settings.tag)
    if not (every_label and (labels[held] != UNLABELLED).any()):
        return model
    classifier = refit_classifier(fit, windows, labels, classes, settings)
    training = model.training | _labelled_record(windows[labels != UNLABELLED])
    return _tagged(replace(model, classifier=classifier, training=training), settings.tag)


def train_exact_on(windows: Windows, held: Mask, settings: ExactSettings) -> Model:
    """Like `train_on`, for a model that has only a predictor."""
    predictor, training = _predictor(windows[~held], settings), {"settings": asdict(settings)}
    model = Model(windows.grid, 0, predictor=predictor, training=training)
    return scored(model, windows, np.full(len(windows), UNLABELLED), held, settings.tag)


def scored(model: Model, windows: Windows, labels: Longs, held: Mask, tag: int | None) -> Model:
    """The model with its tag, and with its figures on the `held` windows."""
    training = {**model.training, "windows": int((~held).sum())}
    if model.classifier:
        known = labels != UNLABELLED
        training |= _labelled_record(windows[~held & known])
        if (tested := held & known).any():
            training["calibration"] = calibration_record(model, windows[tested], labels[tested])
    if held.any():
        training["held_out"] = score(model, windows[held], labels[held])
    return _tagged(replace(model, training=training), tag)


def _labelled_record(labelled: Windows) -> dict[str, Any]:
    scale = scale_record(labelled.keys, levels_of(labelled, labelled.grid.resolution))
    return {"labelled_meters": labelled.keys["meter"].n_unique(), **scale}


def _predictor(windows: Windows, settings: ExactSettings) -> Predictor:
    from meterpress.flows.train.exact import fit_predictor

    bound = in_counts(settings.max_error, windows.grid)
    return fit_predictor(windows, bound, settings)


def _tagged(model: Model, tag: int | None) -> Model:
    return replace(model, tag=int(model_hash(model), 16) % (1 << TAG_BITS) if tag is None else tag)


def _shape_of(model: Model) -> dict[str, Any]:
    """The settings that give another model this one's hardware."""
    if "variant" in (settings := model.training["settings"]):
        raise MeterpressError("--like takes a model of --kind sae")
    kept = ("sketch_bytes", "recipe", "activation", "weight_bits", "activation_bits", "latent_bits")
    return {name: settings[name] for name in kept} | {
        **predictor_settings(model),
        "hidden": tuple(model.required_sketch.encoder.sizes[1:-1]),
        "levels": tuple(model.required_sketch.levels.tolist()),
    }
