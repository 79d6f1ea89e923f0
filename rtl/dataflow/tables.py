"""A folded layer's memories, in the order in which its steps read them."""

from typing import Any

import numpy as np
from amaranth import Shape, signed
from amaranth.lib import data
from numpy.typing import NDArray

from meterpress.base.errors import MeterpressError
from meterpress.quant.layers import LARGEST_SHIFT, SLOPE, least_slope
from meterpress.rtl.contents import Contents, Table, layer_shape
from meterpress.rtl.dataflow.folding import Folding, in_parts

_Integers = NDArray[np.int64]


def add_layer(contents: Contents, name: str, folding: Folding) -> None:
    """Adds the tables and the shift, whose names start with `name`."""
    layers = folding.task.layers
    if any(
        n.activation == "prelu" and np.asarray(n.table).min() < least_slope(n.output)
        for n in layers
    ):
        raise MeterpressError(
            "a PReLU slope of this model overflows its activation's bits, which only a core with "
            "--lanes allows; train it again"
        )
    banks = [_tables(folding, bank) for bank in range(len(layers))]
    for kind in banks[0]:
        if len(banks) > 1:
            contents.add_banked(f"{name}_{kind}", [each[kind] for each in banks])
        else:
            contents.tables[f"{name}_{kind}"] = banks[0][kind]
    bits = LARGEST_SHIFT.bit_length()
    shifts = sum(layer.shift << bits * bank for bank, layer in enumerate(layers))
    contents.settings[f"{name}_shift"] = bits * len(layers), shifts
    if len(layers) > 1:
        contents.banked.add(f"{name}_shift")
    contents.shape.append(
        f"{layer_shape(layers[0])}, in {folding.steps} "
        f"{'banded' if folding.sparse else 'dense'} steps of {folding.rows} by {folding.lanes}"
    )


def _tables(folding: Folding, bank: int) -> dict[str, Table]:
    task, layer = folding.task, folding.task.layers[bank]
    products = folding.products
    words, weights = _steps(folding, bank)
    lengths, skews = folding.lengths[bank], products.skews
    ends = lengths.cumsum()

    # A start cancels each step's excess, and the raising of signed inputs to unsigned ones.
    excess = np.add.reduceat(products.excess(weights), ends - lengths)
    raised = -layer.input.low * layer.weights.sum(axis=1, dtype=np.int64)
    starts = in_parts(layer.bias + layer.half - raised, folding.rows) - excess
    tables = {
        "weights": _table(_skewed(products.stored(weights), skews), signed(products.stored_bits)),
        "starts": _table(starts, signed(task.accumulator_bits)),
    }
    if folding.sparse:
        word_bits = max(folding.words - 1, 1).bit_length()
        tables["words"] = _table(_skewed(words, skews), word_bits)
        tables["ends"] = Table.plain(1, np.bincount(ends - 1))
    if layer.activation == "prelu":
        slopes = in_parts(np.asarray(layer.table), task.outflow)
        tables["slopes"] = _table(slopes, signed(SLOPE.bits))
    elif layer.activation == "sigmoid":
        tables["sigmoid"] = Table.plain(layer.output.bits, np.asarray(layer.table))
    return tables


def _steps(folding: Folding, bank: int) -> tuple[_Integers, _Integers]:
    """The word that each step reads in each lane, and its weights by row and lane."""
    matrix = folding.task.layers[bank].weights.astype(np.int64)
    groups = in_parts(in_parts(matrix, folding.lanes, axis=1), folding.rows)
    words, weights = [], []
    for group, needed, length in zip(
        groups, folding.needed[bank], folding.lengths[bank], strict=True
    ):
        # A lane's needed words come first. It fills any further steps with weights of zero.
        order = np.argsort(~needed, axis=0, kind="stable")
        order = np.pad(order, ((0, length), (0, 0)))[:length]
        busy = np.arange(length)[:, None] < needed.sum(axis=0)
        words.append(order * busy)
        weights.append((np.take_along_axis(group, order[None], axis=1) * busy).swapaxes(0, 1))
    return np.concatenate(words), np.concatenate(weights)


def _skewed(steps: _Integers, skews: list[int]) -> _Integers:
    """Delays each lane. Its last steps wrap round, to be read with the next run's first."""
    lanes = [np.roll(steps[..., lane], skew, axis=0) for lane, skew in enumerate(skews)]
    return np.stack(lanes, axis=-1)


def _table(rows: _Integers, shape: Any) -> Table:
    """Each row becomes one word, an array of its values."""
    values = rows.reshape(len(rows), -1)
    layout, bits = data.ArrayLayout(shape, values.shape[1]), Shape.cast(shape).width
    fields = values.astype(object) & (1 << bits) - 1
    return Table(layout, (fields << bits * np.arange(layout.length).astype(object)).sum(1).tolist())
