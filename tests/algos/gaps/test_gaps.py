import numpy as np
import pytest

from benchmarks.peers.plain_latc import plain_latc
from meterpress.algos import GapFiller, LATCImputer
from meterpress.algos.gaps.masks import hide_like, interpolate, runs


def loads(meters=12, days=14, seed=0):
    """Meters of very different sizes that share two daily shapes and the weather."""
    random = np.random.default_rng(seed)
    hours = np.arange(24 * days)
    shapes = np.stack([1.2 + np.sin(hours * np.pi / 12), 0.2 + (hours % 24 // 6 == 3)])
    weather = random.uniform(0.7, 1.3, days).repeat(24)
    clean = (
        random.uniform(0.2, 1, (meters, 2))
        @ shapes
        * weather
        * random.lognormal(5, 1.5, (meters, 1))
    )
    return clean * random.lognormal(0, 0.02, clean.shape)


def with_gaps(readings, share=0.2, length=6, seed=1):
    hidden = (
        np.random.default_rng(seed).random((len(readings), readings.shape[1] // length)) < share
    )
    return np.where(hidden.repeat(length, axis=1), np.nan, readings)


def error(filled, truth):
    return np.mean(np.abs(filled / truth - 1))


def test_latc_equals_its_plain_form():
    given = with_gaps(loads())
    gaps = np.isnan(given)
    filled = LATCImputer(rho=1e-4).fit_transform(given)
    assert np.allclose(filled[gaps], plain_latc(given, 24, 1e-4)[gaps], rtol=1e-4)


@pytest.mark.parametrize("imputer", [LATCImputer(), GapFiller(random_state=0)], ids=type)
def test_gaps_are_filled_better_than_by_lines_in_any_unit(imputer):
    truth = loads()[:, :-5]
    given = with_gaps(loads())[:, :-5]
    before = given.copy()
    filled = imputer.fit_transform(given)
    assert np.array_equal(given, before, equal_nan=True)
    assert np.array_equal(filled[~np.isnan(given)], given[~np.isnan(given)])
    assert error(filled, truth) < error(interpolate(given), truth) / 2
    assert np.allclose(imputer.fit_transform(given / 1e6) * 1e6, filled, rtol=0.02)


@pytest.mark.parametrize("imputer", [LATCImputer(), GapFiller(random_state=0)], ids=type)
def test_what_has_no_evidence_stays_missing(imputer):
    given = with_gaps(loads(4, 6))
    given[2], given[:, 48:72] = np.nan, np.nan
    expected = np.zeros(given.shape, bool)
    expected[2], expected[:, 48:72] = True, True
    assert np.array_equal(np.isnan(imputer.fit_transform(given)), expected)


@pytest.mark.parametrize(
    "given",
    [[[1, np.nan, 3, 4, np.nan, 2, 2, 1]], [[0, 0, np.nan, 0] * 100] * 2],
    ids=["short", "zero"],
)
@pytest.mark.parametrize("imputer", [LATCImputer(), GapFiller(random_state=0)], ids=type)
def test_degenerate_readings_get_finite_estimates(imputer, given):
    filled = imputer.fit_transform(given)
    assert filled.min() >= 0
    assert filled.max() <= np.nanmax(given)


def test_hidden_gaps_are_as_long_as_the_real_ones():
    wanted = np.zeros((50, 240), bool)
    wanted[3, 24:48] = True
    hidden = hide_like(~wanted, wanted, 24, 0.1, np.random.default_rng(0))
    _, starts, lengths = runs(hidden)
    assert not (starts % 24).any()
    assert not (lengths % 24).any()
    assert 0.07 < hidden.mean() <= 0.1


def test_a_cycle_that_ignores_the_clock_is_found_again():
    cycle = np.array([1, 1, 9, 2, 30, 1, 4, 17, 1, 6, 1, 12, 3.0])
    truth = np.array([np.resize(np.roll(cycle, n), 24 * 14) for n in range(3)])
    given = with_gaps(truth, 0.1, 2)
    assert error(interpolate(given), truth) > 0.1
    assert error(GapFiller(random_state=0).fit_transform(given), truth) < 0.01


@pytest.mark.parametrize("offset", [0, -1], ids=["import", "net export"])
def test_estimates_of_a_spiky_load_add_up_to_its_energy(offset):
    random = np.random.default_rng(0)
    truth = 0.1 + offset + (random.random((30, 24 * 28)) < 0.2) * random.uniform(1, 3, (30, 1))
    gaps = np.isnan(given := with_gaps(truth))
    mean, median = (
        GapFiller(statistic=name, random_state=0).fit_transform(given)[gaps].mean()
        for name in ("mean", "median")
    )
    assert mean == pytest.approx(truth[gaps].mean(), abs=0.04)
    assert median < truth[gaps].mean() - 0.2
