"""Quantization-aware training: from a float sketch network to the integer model's parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from meterpress.algos.dense import Dense
from meterpress.algos.high_rate.sliding import SlidingNetwork
from meterpress.algos.sketch.network import Examples, Schedule, SketchNetwork, train
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import Network
from meterpress.quant.model import (
    DECODER_FRAC,
    DECODER_INPUT,
    MAGNITUDE_BITS,
    REFINER_INPUT,
    UPSAMPLER_INPUT,
    Classifier,
    Framing,
    Sketch,
    Upsampler,
)
from meterpress.quant.sketch.normaliser import SHAPE
from meterpress.quant.sketch.softmax import LOGIT, Softmax
from meterpress.quant.training.calibration import Calibrated, Trainable

Widths = tuple[int, int]
"""The bits of weights, and of hidden activations."""

_DECODER_BITS = (8, 10)
_SHAPE_OUTPUT = Fixed(16, True, DECODER_FRAC)
_SAMPLE = 4096


def framework_called(name: str) -> type[Trainable]:
    if name == "qkeras":
        from meterpress.quant.training.qkeras_network import QKerasNetwork

        return QKerasNetwork
    from meterpress.quant.training.brevitas_network import BrevitasNetwork

    return BrevitasNetwork


@torch.no_grad()
def quantize(
    network: SketchNetwork, examples: Examples, bits: Widths, framework: type[Trainable]
) -> None:
    """Replace the meter's networks by quantized ones that start from the same weights."""
    sample = examples.draw(_SAMPLE)
    # A 1-bit Quant node would mean -1 or 1 in QONNX, so two-level latents are capped 2-bit ones.
    latent_bits = max(2, (int(network.levels.max()) - 1).bit_length())
    latent = Fixed(latent_bits, network.offset > 0, int(network.gain).bit_length() - 1)
    if network.head is not None:
        features = Fixed(max(latent_bits, MAGNITUDE_BITS), False, network.head_frac)
        inputs = network.head_inputs(network.latents(sample), sample)
        network.head = framework(_calibrate(network.head, inputs, features, LOGIT, bits))
    _fill_weight_range(network, bits[0])
    inputs = network.encoder_inputs(sample)
    network.encoder = framework(_calibrate(network.encoder, inputs, SHAPE, latent, bits))


def _fill_weight_range(network: SketchNetwork, bits: int) -> None:
    """Scales are powers of two, so shrink the curve until the first weights just fill theirs."""
    assert isinstance(network.encoder, Dense)
    weights = network.encoder.linear(0).weight
    largest = weights.abs().amax(dim=1).quantile(0.9) / ((1 << bits - 1) - 1)
    shrink = largest / largest.log2().ceil().exp2()
    weights /= shrink
    network.encoder.centre *= shrink
    network.curve = (network.curve * shrink * 2**SHAPE.frac).round() / 2**SHAPE.frac


@torch.no_grad()
def export_sliding(
    network: SlidingNetwork, examples: Examples, framing: Framing, weight_bits: int
) -> Sketch:
    """Its encoder's weights already lie on a grid, so there is nothing to train."""
    sample, bits = examples.draw(_SAMPLE), (weight_bits, 8)
    latent = Fixed(8, False, 0)
    encoder = _rounded(network.encoder, network.encoder_inputs(sample), SHAPE, latent, bits)
    around = network.around(network.latents(sample[:256])).flatten(0, 1)
    decoder = _rounded(network.branches[0], around, UPSAMPLER_INPUT, _SHAPE_OUTPUT)
    upsampler = Upsampler(decoder, network.segments)
    return Sketch(framing, encoder=encoder, decoder=(), upsampler=upsampler, **_tables(network))


def _tables(network: SketchNetwork) -> dict[str, Any]:
    curve = (network.curve * 2**SHAPE.frac).numpy().astype(np.uint8)
    levels, fill = (each.numpy().astype(np.int16) for each in (network.levels, network.fill))
    return {"curve": curve, "levels": levels, "fill": fill}


def train_quantized(
    network: SketchNetwork, examples: Examples, labelled: Examples | None, steps: int
) -> None:
    """The encoder stops training early, so that the other networks can adapt to it."""
    schedule = Schedule(steps, encoder=3e-4, decoder=2e-3, head=3e-3, encoder_share=0.75)
    train(network, examples, labelled, schedule, "quantizing")


@torch.no_grad()
def export_sketch(network: SketchNetwork, examples: Examples, framing: Framing) -> Sketch:
    """The decoder has enough bits to be rounded without further training."""
    sample = examples.draw(_SAMPLE)
    latents = network.latents(sample)
    inputs = network.decoder_inputs(latents, sample)
    branches = []
    for branch in network.branches:
        assert isinstance(branch, Dense)
        sigmoid = branch.kinds[-1] == "sigmoid"
        output = Fixed(DECODER_FRAC if sigmoid else 16, not sigmoid, DECODER_FRAC)
        branches.append(_rounded(branch, inputs, DECODER_INPUT, output))
    refiner = None
    if network.refiner is not None:
        around = network.neighbourhoods(network.outline(latents, sample)[:256]).T
        refiner = _rounded(network.refiner, around, REFINER_INPUT, _SHAPE_OUTPUT)
    encoder = export_trained(network.encoder, network.encoder_inputs(sample))
    tables = _tables(network)
    return Sketch(framing, encoder=encoder, decoder=tuple(branches), refiner=refiner, **tables)


@torch.no_grad()
def export_classifier(
    network: SketchNetwork, examples: Examples, classes: Sequence[str]
) -> Classifier:
    sample = examples.draw(_SAMPLE)
    head = export_trained(network.head, network.head_inputs(network.latents(sample), sample))
    return Classifier(head, Softmax.for_classes(len(classes)), tuple(classes))


def _calibrate(dense: Any, sample: Tensor, input: Fixed, output: Fixed, bits: Widths) -> Calibrated:
    return Calibrated.from_float(dense, sample, input, output, *bits)


def _rounded(
    dense: nn.Module, sample: Tensor, input: Fixed, output: Fixed, bits: Widths = _DECODER_BITS
) -> Network:
    return _calibrate(dense, sample, input, output, bits).rounded(lambda _, grid: grid.sigmoid())


def export_trained(trained: nn.Module | None, sample: Tensor) -> Network:
    """The integer network, after checking on `sample` that it equals the one that was trained."""
    assert isinstance(trained, Trainable)
    network = trained.export()
    inputs = (sample * 2**network.input.frac).numpy().astype(np.int64)
    if not np.array_equal(trained.integers(inputs)[-1], network(inputs)):
        raise RuntimeError("the integer network differs from the trained one that it came from")
    return network
