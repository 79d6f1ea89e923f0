"""A sketch's fields through the decoder's networks, to the window's shape."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from meterpress.codec.sketch.header import context
from meterpress.codec.sketch.packing import Fields
from meterpress.quant.model import (
    DECODER_FRAC,
    UPSAMPLER_DETAIL,
    UPSAMPLER_INPUT,
    Sketch,
    Upsampler,
)


def decode_shapes(sketch: Sketch, fields: Fields) -> NDArray[np.int32]:
    """Fractions of the window's scale, with `DECODER_FRAC` fractional bits."""
    if sketch.upsampler is not None:
        return _slide(sketch.upsampler, sketch.levels, fields.latents)[:, : fields.missing.shape[1]]
    inputs = _inputs(sketch, fields)
    shapes = np.zeros(fields.missing.shape, np.int32)
    for branch in sketch.decoder:
        shapes += branch(inputs)
    if (refiner := sketch.refiner) is not None:
        fixed = refiner.input
        outline = (shapes >> DECODER_FRAC - fixed.frac).clip(fixed.low, fixed.high)
        shapes += refiner(_neighbours(outline, refiner.sizes[0]).T).reshape(shapes.shape)
    return shapes


def _neighbours(rows: NDArray[np.integer], taps: int) -> NDArray[np.float32]:
    """A column for each value, with the `taps` values centred on it. A row's ends are repeated."""
    padded = np.pad(rows.astype(np.float32), ((0, 0), (taps // 2, taps // 2)), mode="edge")
    return sliding_window_view(padded, taps, axis=1).transpose(2, 0, 1).reshape(taps, -1)


def _slide(
    upsampler: Upsampler, levels: NDArray[np.int16], latents: NDArray[np.uint8]
) -> NDArray[np.int32]:
    """A latent is its segment's mean, in as many parts as it has levels."""
    means = latents[:, : upsampler.segments] * (256 // levels[: upsampler.segments])
    taps = upsampler.network.sizes[0]
    around = _neighbours(means, taps)
    around = UPSAMPLER_DETAIL * (around - around[taps // 2])
    around[taps // 2] = means.ravel()
    outline = means.reshape(-1, 1).astype(np.int32) << DECODER_FRAC - UPSAMPLER_INPUT.frac
    return (upsampler.network(around.T) + outline).reshape(len(means), -1)


def _inputs(sketch: Sketch, fields: Fields) -> NDArray[np.int16]:
    step = 254 * 256 // (sketch.levels - 1).astype(np.int32)
    centred = (fields.latents * step + 128 >> 8) - 127
    squares = centred[:, sketch.levels > 2] ** 2 + 64 >> 7
    present = fields.missing.shape[1] - np.count_nonzero(fields.missing, axis=1)
    header = context(sketch.framing, fields.header, present)
    return np.hstack([centred, squares, header], dtype=np.int16)
