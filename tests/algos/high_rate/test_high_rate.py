import numpy as np
import pytest
from sklearn.decomposition import TruncatedSVD
from support import power

from meterpress.algos import (
    DecoderSelector,
    FrequencySelectiveAutoEncoder,
    FrequencySelector,
    HighRateAutoEncoder,
    SpatialCompressor,
)
from meterpress.algos.high_rate.autoencoders import VARIANTS
from meterpress.algos.high_rate.latent_analysis import entropy
from meterpress.algos.high_rate.streams import charged, cut, join

SEEN, UNSEEN = cut(power(), 64, 56), cut(power(seed=1), 64)


@pytest.mark.parametrize(("length", "overlap"), [(10, 0), (64, 0), (200, 0), (200, 33)])
def test_windows_join_to_the_stream_that_they_were_cut_from(length, overlap):
    stream = power(length)
    assert np.allclose(join(cut(stream, 64, overlap), length, overlap), stream)
    assert charged(50, 64, 32) == 100


def test_sections_follow_frequency_and_not_amplitude():
    phases = np.random.default_rng(0).random((30, 1)) * 7
    slow, fast = (
        size * np.sin(phases + np.arange(64) * rate) for size, rate in ((5, 0.1), (1, 2.5))
    )
    windows = np.vstack([slow, fast])
    assert FrequencySelector().fit(windows).predict(windows).tolist() == [0] * 30 + [1] * 30


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_learns_behind_a_selector(variant):
    # It alone starts from random weights.
    steps = 800 if variant == "convolutional" else 200
    one = HighRateAutoEncoder(16, variant=variant, steps=steps, random_state=0)
    model = FrequencySelectiveAutoEncoder(one).fit(SEEN)
    error = np.abs(model.decode(*model.encode(UNSEEN)) - UNSEEN).mean()
    svd = TruncatedSVD(16, random_state=0).fit(SEEN)
    linear = np.abs(svd.inverse_transform(svd.transform(UNSEEN)) - UNSEEN).mean()
    assert error < (2.5 if variant == "convolutional" else 1.1) * linear


def test_the_convolutional_encoder_is_one_kernel_moved_along():
    weights = (
        HighRateAutoEncoder(8, variant="convolutional", steps=20)
        .fit(SEEN)
        .encoder_.linear(0)
        .weight
    )
    assert (weights[4] != 0).sum() == 12
    assert weights[4].roll(4).equal(weights[6])


def test_the_section_is_guessed_from_latents_with_different_patterns():
    random = np.random.default_rng(0)
    sections = random.integers(2, size=200)
    latents = random.normal(size=(2, 20))[sections] + random.normal(size=(200, 20))
    assert (
        DecoderSelector().fit(latents[:100], sections[:100]).score(latents[100:], sections[100:])
        > 0.95
    )


def test_meters_that_share_two_loads_need_two_components():
    random = np.random.default_rng(0)
    latents = random.normal(size=(5, 2)) @ random.normal(size=(30, 2, 7))
    errors = []
    for components in (1, 2):
        compressor = SpatialCompressor(components).fit(latents[:20])
        mixed = compressor.transform(latents[20:])
        assert mixed.shape == (10, components, 7)
        errors.append(np.abs(compressor.inverse_transform(mixed) - latents[20:]).max())
    assert errors[1] < 1e-9 < 0.1 < errors[0]


def test_entropy_on_paper():
    assert entropy([1, 1, 2, 3]) == 1.5
    assert entropy([0.9, 1.1, 2.2, 1.8], step=1) == 1
