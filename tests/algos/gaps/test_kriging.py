import numpy as np

from meterpress.algos.gaps.around import Around
from meterpress.algos.gaps.kriging import kriged


def filled(given):
    given = given.astype(np.float32)
    return kriged(given, Around(given, np.isnan(given)).places)


def test_each_meter_carries_on_its_own_cycle():
    truth = np.sin(2 * np.pi * np.arange(2000) / np.array([[7], [11]]))
    gaps = np.zeros(truth.shape, bool)
    gaps[:, :2] = gaps[:, 500:506] = gaps[:, 508] = gaps[:, -2:] = True
    assert np.abs(filled(np.where(gaps, np.nan, truth)) - truth[gaps]).max() < 0.15


def test_noise_and_far_readings_say_nothing():
    given = np.random.default_rng(0).normal(size=(1, 20_000))
    given[0, 1000:1300] = np.nan
    estimates = filled(given)
    assert np.abs(estimates).max() < 0.1
    assert not estimates[100:200].any()


def test_few_scattered_readings_give_finite_estimates():
    random = np.random.default_rng(0)
    given = np.where(random.random((200, 72)) < 0.6, np.nan, random.normal(size=(200, 72)))
    assert np.isfinite(filled(given)).all()
