"""The `classify` job."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.codec import coding
from meterpress.codec.archive import is_archive
from meterpress.codec.frames import BadFrame
from meterpress.flows.coding import encode_windows
from meterpress.flows.decoding import decompress, open_archive
from meterpress.quant.model import HostModel, Model
from meterpress.quant.softmax import PROBABILITY
from meterpress.quant.storage import AnyModel, load_model
from meterpress.readings.columns import Source, name_of
from meterpress.readings.days import to_days
from meterpress.readings.errors import MeterpressError
from meterpress.readings.options import Reading
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.writer import check_extension, write_table

Opinion = tuple[pl.DataFrame, list[str], NDArray[np.integer], NDArray[np.floating]]
"""The windows' keys, the classes, and each window's class and probabilities."""


def classify(
    data: Source,
    model: AnyModel | PathLike | None = None,
    output: PathLike | None = None,
    *,
    per_meter: bool = False,
    **reading: Any,
) -> pl.DataFrame:
    """The label of each window of readings or of an archive.

    With `per_meter`, each meter gets the label with the highest mean probability.
    """
    if output is not None:
        check_extension(output)
    check_output(output, data, model)
    loaded = None if model is None else load_model(model)
    if isinstance(loaded, HostModel):
        keys, classes, codes, shares = _on_the_host(data, loaded, Reading(**reading))
    else:
        keys, classes, codes, shares = _as_the_meter(data, loaded, Reading(**reading))
    if per_meter:
        means = (
            keys.with_columns(pl.DataFrame(shares))
            .group_by("meter", maintain_order=True)
            .agg(pl.col("start").min(), pl.exclude("meter", "start").mean())
        )
        keys, shares = means[:, :2], means[:, 2:].to_numpy()
        codes = shares.argmax(axis=1)
    table = keys.with_columns(
        label=pl.Series(classes).gather(codes), probability=shares[np.arange(len(codes)), codes]
    )
    if output is not None:
        write_table([table], output)
    return table


def _as_the_meter(data: Source, model: Model | None, reading: Reading) -> Opinion:
    if is_archive(data):
        archive = open_archive(data, [model] if model else [])
    elif model is None:
        raise MeterpressError(f"{name_of(data)} is not a readable archive; readings need --model")
    else:
        archive = encode_windows(
            model, reading.windows(data, model.grid), name_of(data), sketch=True
        )
    try:
        codes, levels = coding.classify(archive.model, archive.frames)
    except BadFrame as bad:
        raise bad.at(archive.keys, name_of(data)) from None
    assert archive.model.classifier is not None
    classes = list(archive.model.classifier.classes)
    return archive.keys, classes, codes, levels / (1 << PROBABILITY.frac)


def _on_the_host(data: Source, model: HostModel, reading: Reading) -> Opinion:
    from meterpress.flows.host_training import probabilities

    days = to_days(reading.table(decompress(data) if is_archive(data) else data), model.grid)
    shares = probabilities(model, days).astype(float).round(6)
    return days.keys, model.network["classes"], shares.argmax(axis=1), shares
