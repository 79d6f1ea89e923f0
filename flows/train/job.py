"""The `train` job: readings and labels to a model, scored on meters that it did not see."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.base.errors import MeterpressError, some
from meterpress.base.grid import Grid
from meterpress.base.options import flag_of, takes
from meterpress.base.outputs import check_output
from meterpress.flows.analytics.scale import levels_of, scale_record
from meterpress.flows.data.compression import in_counts
from meterpress.flows.data.loading import read_sample
from meterpress.flows.train.options import Training, TrainOptions
from meterpress.flows.train.scoring import score
from meterpress.flows.train.settings import ExactSettings, HostSettings, SelectiveSettings, Settings
from meterpress.quant.model import TAG_BITS, HostModel, Model, Predictor
from meterpress.quant.sketch.softmax import MOST_CLASSES
from meterpress.quant.storage import AnyModel, load_meter_model, model_hash, save_model
from meterpress.readings.formats.files import Source
from meterpress.readings.gridding import float_grid, infer_grid, to_float_windows, to_windows
from meterpress.readings.ids import meter_of
from meterpress.readings.labels import UNLABELLED, labelled_meters, read_labels
from meterpress.readings.options import ReadOptions
from meterpress.readings.table import Table
from meterpress.readings.windows import Windows

_FEWEST_METERS = 5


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
    named = {
        name for name in ("resolution", "like", "labels") if getattr(options, name) is not None
    }
    if foreign := (options.changed(Training).keys() | named) - {*vars(settings()), *extras}:
        raise MeterpressError(f"{flag_of(min(foreign))} does not apply to {which}")
    check_output(options.output, options.data, options.labels, options.like)
    given = Given(options.data, options.reading, options.window, options.labels, options.label)
    model = trainer(given, options)
    if options.output is not None:
        save_model(model, options.output)
    return model


@dataclass(frozen=True)
class Given:
    """Readings and their labels, as the user named them."""

    data: Source
    reading: ReadOptions
    window: int | None
    labels: Source | None
    label: str | None

    def table(self) -> Table:
        """A sample, if there is too much, in which labelled meters come first."""
        return read_sample(self.data, self.reading, labelled_meters(self.labels, self.label))

    def windows(self, resolution: float | None, like: Grid | None = None) -> Windows:
        table, window = self.table(), self.window
        if like is not None:
            own = like.in_unit(table.unit, table.source)
            window, resolution = window or own.length, resolution or own.resolution
        grid = infer_grid(table, window, resolution)
        return to_windows(table, grid, round_values=self.reading.round)

    def classes(
        self, keys: pl.DataFrame, missing: NDArray[np.bool_] | None = None
    ) -> tuple[list[str], NDArray[np.int64]]:
        if self.labels is None or self.label is None:
            return [], np.full(len(keys), UNLABELLED)
        classes, codes = read_labels(self.labels, self.label, keys, self.reading.dates, missing)
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise MeterpressError(
                f"a classifier needs 2 to {MOST_CLASSES} classes, and these meters have "
                f"{len(classes)}: {some(classes)}"
            )
        return classes, codes


def _train_exact(given: Given, options: TrainOptions) -> Model:
    chosen = ExactSettings(**options.changed(Training))
    pattern = None if options.like is None else load_meter_model(options.like)
    windows = given.windows(options.resolution, pattern.grid if pattern else None)
    labels = np.full(len(windows), UNLABELLED)
    held = hold_out(windows.keys, labels, chosen)
    predictor, training = _predictor(windows[~held], chosen), {"settings": asdict(chosen)}
    model = Model(windows.grid, 0, predictor=predictor, training=training)
    return scored(model, windows, labels, held, chosen.tag)


def _train_sae(given: Given, options: TrainOptions) -> Model:
    """With `like`, the model takes that one's shape, so that it loads into the same hardware."""
    pattern = None if options.like is None else load_meter_model(options.like)
    if pattern is not None and pattern.sketch is None:
        raise MeterpressError("the model of --like has no sketch, so pass --exact-only too")
    chosen = Settings(**(_shape_of(pattern) if pattern else {}) | options.changed(Training))
    windows = given.windows(options.resolution, pattern.grid if pattern else None)
    classes, codes = given.classes(windows.keys, windows.missing)
    if pattern is not None:
        needed = len(pattern.classifier.classes) if pattern.classifier else 0
        if len(classes) != needed:
            raise MeterpressError(f"--like needs that model's {needed} classes, not {len(classes)}")
    return train_on(windows, codes, classes, hold_out(windows.keys, codes, chosen), chosen)


def _train_fs_ae(given: Given, options: TrainOptions) -> Model:
    if given.labels is not None:
        raise MeterpressError("--kind fs-ae has no classifier; train one with --kind bigru")
    chosen = SelectiveSettings(**options.changed(Training))
    windows = given.windows(options.resolution)
    held = hold_out(windows.keys, given.classes(windows.keys)[1], chosen)
    from meterpress.flows.train.high_rate import fit_selective
    from meterpress.flows.train.high_rate_scoring import score_selection

    model = replace(
        fit_selective(windows[~held], chosen), predictor=_predictor(windows[~held], chosen)
    )
    training = model.training | {"windows": int((~held).sum())}
    if held.any():
        unseen = windows[held]
        training["held_out"] = score(model, unseen) | score_selection(model, windows[~held], unseen)
    return _tagged(replace(model, training=training), chosen.tag)


def _train_bigru(given: Given, options: TrainOptions) -> HostModel:
    if given.labels is None:
        raise MeterpressError("--kind bigru needs --labels and --label; cluster can make some")
    chosen = HostSettings(**options.changed(Training))
    table = given.table()
    days = to_float_windows(table, float_grid(table, given.window))
    classes, codes = given.classes(days.keys, days.missing)
    from meterpress.flows.train.bigru import train_host_model

    return train_host_model(days, codes, classes, hold_out(days.keys, codes, chosen), chosen)


# By kind: its trainer, its settings, and the further options that it takes.
_KINDS: dict[str, tuple[Callable[[Given, TrainOptions], AnyModel], type, set[str]]] = {
    "exact": (_train_exact, ExactSettings, {"resolution", "like"}),
    "sae": (_train_sae, Settings, {"resolution", "like", "labels"}),
    "fs-ae": (_train_fs_ae, SelectiveSettings, {"resolution", "labels"}),
    "bigru": (_train_bigru, HostSettings, {"labels"}),
}


def train_on(
    windows: Windows,
    labels: NDArray[np.int64],
    classes: list[str],
    held: NDArray[np.bool_],
    settings: Settings,
) -> Model:
    """Fit to the windows that are not `held`, and score on those that are."""
    from meterpress.flows.train.sketch import fit_model

    seen = windows[~held]
    model = replace(
        fit_model(seen, labels[~held], classes, settings), predictor=_predictor(seen, settings)
    )
    return scored(model, windows, labels, held, settings.tag)


def scored(
    model: Model,
    windows: Windows,
    labels: NDArray[np.int64],
    held: NDArray[np.bool_],
    tag: int | None,
) -> Model:
    """With its figures on the `held` windows, and its tag."""
    training = {**model.training, "windows": int((~held).sum())}
    if model.classifier:
        taught = windows[~held & (labels != UNLABELLED)]
        training["labelled_meters"] = taught.keys["meter"].n_unique()
        training |= scale_record(taught.keys, levels_of(taught, model.grid.resolution))
    if held.any():
        training["held_out"] = score(model, windows[held], labels[held])
    return _tagged(replace(model, training=training), tag)


def _predictor(
    windows: Windows, settings: Settings | SelectiveSettings | ExactSettings
) -> Predictor:
    from meterpress.flows.train.exact import fit_predictor

    bound = in_counts(settings.max_error, windows.grid)
    return fit_predictor(windows, bound, settings.steps, settings.qat, settings.seed)


def _tagged(model: Model, tag: int | None) -> Model:
    return replace(model, tag=int(model_hash(model), 16) % (1 << TAG_BITS) if tag is None else tag)


def hold_out(
    keys: pl.DataFrame,
    labels: NDArray[np.int64],
    settings: Settings | SelectiveSettings | HostSettings | ExactSettings,
) -> NDArray[np.bool_]:
    """A share of each class's meters or, where meters are few, the latest windows."""
    meters = meter_of(keys["meter"]).rank("dense").to_numpy().astype(np.int64) - 1
    if meters.max() + 1 < _FEWEST_METERS:
        order = keys["start"].rank("ordinal").to_numpy()
        held = order > len(order) - int(len(order) * settings.holdout)
    else:
        kind = np.full(meters.max() + 1, UNLABELLED)
        np.maximum.at(kind, meters, labels)
        shuffled = np.random.default_rng(settings.seed).permutation(len(kind))
        by_class = shuffled[np.argsort(kind[shuffled], kind="stable")]
        due = np.diff(np.floor(np.arange(len(kind) + 1) * settings.holdout + 0.5)) > 0
        held = np.isin(meters, by_class[due])
    # A class is never held out whole.
    return held & (np.isin(labels, labels[~held]) | (labels == UNLABELLED))


def _shape_of(model: Model) -> dict[str, Any]:
    if "variant" in (settings := model.training["settings"]):
        raise MeterpressError("--like takes a model of --kind sae")
    kept = ("sketch_bytes", "recipe", "activation", "weight_bits", "activation_bits", "latent_bits")
    return {name: settings[name] for name in kept} | {
        "hidden": tuple(model.required_sketch.encoder.sizes[1:-1]),
        "levels": tuple(model.required_sketch.levels.tolist()),
    }
