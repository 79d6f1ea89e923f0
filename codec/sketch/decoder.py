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
        taps, format = refiner.sizes[0], refiner.input
        outline = (shapes >> DECODER_FRAC - format.frac).clip(format.low, format.high)
        padded = np.pad(outline.astype(np.float32), ((0, 0), (taps // 2, taps // 2)), mode="edge")
        around = sliding_window_view(padded, taps, axis=1).transpose(2, 0, 1).reshape(taps, -1).T
        shapes += refiner(around).reshape(shapes.shape)
    return shapes


def _slide(
    upsampler: Upsampler, levels: NDArray[np.int16], latents: NDArray[np.uint8]
) -> NDArray[np.int32]:
    """A latent is its segment's mean, in as many parts as it has levels."""
    means = latents[:, : upsampler.segments] * (256 // levels[: upsampler.segments])
    taps = upsampler.network.sizes[0]
    padded = np.pad(means.astype(np.float32), ((0, 0), (taps // 2, taps // 2)), mode="edge")
    around = sliding_window_view(padded, taps, axis=1).transpose(2, 0, 1).reshape(taps, -1)
    around = UPSAMPLER_DETAIL * (around - around[taps // 2])
    around[taps // 2] = means.ravel()
    outline = means.reshape(-1, 1).astype(np.int32) << DECODER_FRAC - UPSAMPLER_INPUT.frac
    return (upsampler.network(around.T) + outline).reshape(len(means), -1)


def _inputs(sketch: Sketch, fields: Fields) -> NDArray[np.int16]:
    step = 254 * 256 // (sketch.levels - 1).astype(np.int32)
    centred = (fields.latents * step + 128 >> 8) - 127
    squares = centred[:, sketch.levels > 2] ** 2 + 64 >> 7
    present = fields.missing.shape[1] - np.count_nonzero(fields.missing, axis=1)
    return np.hstack(
        [centred, squares, context(sketch.framing, fields.header, present)], dtype=np.int16
    )
