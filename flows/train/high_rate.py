"""High-rate windows to a model with a gate, and one auto-encoder for each of its sections."""

from copy import deepcopy
from dataclasses import asdict, replace

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from meterpress.algos.dense import Dense, seeded
from meterpress.algos.high_rate.autoencoders import HighRateAutoEncoder
from meterpress.algos.high_rate.sliding import SlidingNetwork, sliding_codes
from meterpress.algos.high_rate.streams import smoothed
from meterpress.algos.sketch.linear_codes import STRAIGHT
from meterpress.algos.sketch.network import Examples, Schedule, SketchNetwork, train
from meterpress.base.arrays import Integers, Mask
from meterpress.codec.sketch.header import best_framing
from meterpress.flows.train.examples import as_examples
from meterpress.flows.train.settings import SelectiveSettings
from meterpress.flows.train.sketch import check_size, useful
from meterpress.quant.model import Framing, Model, Sketch
from meterpress.quant.sketch.gate import roughness, section_of
from meterpress.quant.sketch.normaliser import normalise
from meterpress.quant.training import qat
from meterpress.readings.windows import Windows

_MOST_READINGS = 1 << 24
_READINGS_A_BATCH = 1 << 13
_SUPERPOSED = 0.4
_SAMPLE, _FEWEST_EXAMPLES = 4000, 200
_SIGNED = 128


def fit_selective(windows: Windows, settings: SelectiveSettings) -> Model:
    """The model's tag is 0 until the caller sets it."""
    sections, random = settings.chosen_sections, np.random.default_rng(settings.seed)
    section_bits = (sections - 1).bit_length()
    check_size(settings.sketch_bytes, windows.grid.length, section_bits)
    qat.framework_called(settings.qat)  # A missing framework should fail before any training.
    count = min(max(20 * settings.steps, _SAMPLE), _MOST_READINGS // windows.grid.length)
    counts, missing = _draw(windows[useful(windows)], count, settings.smooth, random)
    header = normalise(counts, missing)[1]
    sample_header = normalise(counts[:_SAMPLE], missing[:_SAMPLE])[1]
    framing = best_framing(settings.sketch_bytes, sample_header, section_bits)
    plain = as_examples(counts, missing, framing)
    room = int(np.quantile(plain.room, 0.005))

    # A window's part in the absolute error grows with its scale, so it is drawn in proportion.
    odds = np.minimum(header.scale, np.quantile(header.scale, 0.99))
    rows = random.choice(count, count, p=odds / odds.sum())
    examples = replace(plain, weight=np.ones_like(plain.weight))[rows]
    sliding = settings.chosen_variant == "segments"
    scores = roughness((examples if sliding else plain).shapes)
    quantiles = np.arange(1, sections) / sections
    thresholds = tuple(np.quantile(scores, quantiles, method="higher").tolist())
    section = section_of(examples.shapes, thresholds)
    shares = [
        examples[own] if (own := section == number).sum() >= _FEWEST_EXAMPLES else examples
        for number in range(sections)
    ]
    with seeded(settings.seed):
        if sliding:
            first, *later = _sliding_sections(examples, shares, room, framing, settings)
        else:
            first, *later = (_published(each, room, framing, settings) for each in shares)
    training = {"settings": asdict(settings)}
    return Model(windows.grid, 0, first, None, training, thresholds, tuple(later))


def _draw(
    windows: Windows, count: int, smooth: int, random: np.random.Generator
) -> tuple[Integers, Mask]:
    """Windows from anywhere in the streams. Some have a second added, as other appliances would."""
    length = windows.grid.length
    later = pl.col("start").to_physical().diff(-1).over("meter") == -windows.grid.interval * length
    continues = windows.keys.select(later.fill_null(False)).to_series().to_numpy()
    # A gap takes its window's mean, which only shapes examples and never reaches an output.
    present = (~windows.missing).sum(axis=1, keepdims=True)
    means = windows.counts.sum(axis=1, keepdims=True) / present
    stream = np.where(windows.missing, means, windows.counts).astype(np.float32).ravel()

    def some(count: int) -> NDArray[np.floating]:
        rows = random.integers(len(windows), size=count)
        starts = rows * length + continues[rows] * random.integers(length, size=count)
        return np.lib.stride_tricks.sliding_window_view(stream, length)[starts]

    readings, added = some(count), random.random(count) < _SUPERPOSED
    readings[added] += some(int(added.sum())) * random.uniform(0.2, 1, (added.sum(), 1))
    counts = np.rint(smoothed(readings, smooth)).clip(-(2**31), 2**31 - 1).astype(np.int32)
    return counts, np.zeros(counts.shape, np.bool_)


def _sliding_sections(
    examples: Examples,
    shares: list[Examples],
    room: int,
    framing: Framing,
    settings: SelectiveSettings,
) -> list[Sketch]:
    """Each code trains on all windows. Each section then takes its best, and fine-tunes it."""
    length = examples.shapes.shape[1]
    codes = sliding_codes(length, room)
    networks = [SlidingNetwork(length, stride, levels, len(levels)) for stride, levels in codes]
    batch = max(_READINGS_A_BATCH // length, 8)
    schedule = Schedule(settings.steps, decoder=1e-2, batch=batch)
    for network in networks:
        train(network, examples, None, schedule, "training")
    chosen = []
    for share in shares:
        sample = share.draw(_SAMPLE)
        with torch.no_grad():
            best = min(networks, key=lambda each: float(each.errors(sample).abs().mean()))
        chosen.append(deepcopy(best))
        schedule = Schedule(max(settings.steps // len(shares), 1), decoder=2e-3, batch=batch)
        train(chosen[-1], share, None, schedule, "specialising")
    needed = max(each.segments for each in chosen)
    return [
        qat.export_sliding(network.resized(needed), share, framing, settings.weight_bits)
        for network, share in zip(chosen, shares, strict=True)
    ]


def _published(
    examples: Examples, room: int, framing: Framing, settings: SelectiveSettings
) -> Sketch:
    """A published auto-encoder with 8-bit latents, through quantization-aware training."""
    count = min(max(room // 8, 1), examples.shapes.shape[1])
    fit = HighRateAutoEncoder(
        count, variant=settings.chosen_variant, steps=settings.steps, random_state=settings.seed
    ).fit(examples.shapes / 256)
    encoder = fit.encoder_
    network = SketchNetwork(STRAIGHT, encoder, [256] * count, _SIGNED, _SIGNED)
    sample = examples.draw(_SAMPLE)
    with torch.no_grad():
        # Each latent is scaled to fill its byte, which PReLU passes through.
        reach = encoder(sample.fractions() / fit.scale_).abs().quantile(0.999, dim=0) + 1e-6
        # The weights share one scale, so no latent's may be far smaller than another's.
        reach = reach.clamp(min=reach.max() / 4)
        encoder.centre *= fit.scale_
        encoder.linear(0).weight /= fit.scale_
        last = encoder.linear(-1)
        encoder.assign(-1, last.weight / reach[:, None], last.bias / reach)
        network.fill = network.latents(sample).median(dim=0).values
        width = network.decoder_inputs(network.latents(sample), sample).shape[1]
        network.branches.append(_widened(fit.decoder_, reach, fit.scale_, width))
    network.absolute = True
    qat.quantize(network, examples, (settings.weight_bits, 8), qat.framework_called(settings.qat))
    schedule = Schedule(max(settings.steps // 4, 1), encoder=1e-4, decoder=5e-4, encoder_share=0.75)
    train(network, examples, None, schedule, "quantizing")
    return qat.export_sketch(network, examples, framing)


def _widened(decoder: Dense, reach: torch.Tensor, scale: float, width: int) -> Dense:
    """The decoder from a sketch's inputs, which start with latents from -1 to 1, to its shape."""
    first = decoder.linear(0)
    padded = torch.nn.functional.pad(first.weight * reach, (0, width - len(reach)))
    first.weight = torch.nn.Parameter(padded)
    first.in_features, decoder.centre = width, torch.zeros(width)
    decoder.assign(-1, decoder.linear(-1).weight * scale, decoder.linear(-1).bias * scale)
    return decoder
