"""The folded features and mixture, alone and with the network between them."""

from itertools import batched
from typing import NamedTuple

import numpy as np
import pytest
from predictions import counts_of, described, mixtures
from rates import times_of
from specs import model_with, random_spec
from stalls import check

from meterpress.base.errors import MeterpressError
from meterpress.quant.exact.presets import PRESETS, above, back, match
from meterpress.quant.exact.spec import SYMBOLS, Candidate, Spec
from meterpress.rtl.contents import Contents, Options
from meterpress.rtl.exact.folded.features import FoldedFeatures
from meterpress.rtl.exact.folded.mixture import FoldedMixture, MixturePlan
from meterpress.rtl.exact.folded.timetable import Timetable
from meterpress.rtl.exact.ports import UNKNOWN
from meterpress.rtl.exact.prediction import Prediction, least_cycles, plan_prediction
from meterpress.rtl.store import Store

SMALL = PRESETS["small"].spec


class Window(NamedTuple):
    counts: np.ndarray
    missing: np.ndarray
    bound: int = 0
    coarseness: int = 0
    reach: int = 0


def in_beats(rows, width):
    items = []
    for row in rows:
        padded = [*map(int, row), *[0] * (-len(row) % width)]
        beats = padded if width == 1 else list(map(list, batched(padded, width, strict=True)))
        items += [{"data": each, "last": int(n == len(beats))} for n, each in enumerate(beats, 1)]
    return items


def as_points(rows):
    return [
        {"negative": int(lowest < 0), "symbol": symbol, "centres": centres}
        for lowest, symbol, *centres in rows.tolist()
    ]


def as_counts(outputs, points):
    rows = map(counts_of, outputs, points, strict=True)
    return [dict(zip(("total", "below", "count"), row, strict=True)) for row in rows]


def words_and_rows(spec, windows):
    """The words for those windows, and their readings' features and points."""
    words, features, points = [], [], []
    for counts, missing, bound, coarseness, reach in windows:
        symbols, lowest = np.full(len(counts), UNKNOWN), 0
        if not missing.all():
            own_features, own_points = described(spec, counts, missing, bound)
            features.append(own_features)
            points.append(own_points)
            lowest, symbols[~missing] = int(own_points[0, 0]), own_points[:, 1]
        words += [lowest, coarseness, reach, *symbols.tolist()]
    return words, np.vstack(features), np.vstack(points)


def hard_windows(length, seed=0):
    """Ties; an empty window; the ends of the range; and gaps, with a divisor and a bound."""
    random, slots = np.random.default_rng(seed), np.arange(length)
    ties, wide = random.integers(4, size=length), random.integers(-999, 999, length)
    extremes = random.choice([1 - SYMBOLS, 1, SYMBOLS - 1], length)
    ties[1] = wide[1] = extremes[1] = 1  # So that none has a divisor by chance.
    return [
        Window(ties, slots < 0),
        Window(ties, slots >= 0),
        Window(extremes, slots % 8 == 0),
        # The divisor has 7 bits, and the reach has 2.
        Window(100 * wide, slots % 7 > 4, bound=200, coarseness=16 * 9, reach=16 * 2),
    ]


@pytest.mark.parametrize(("seed", "length", "cycles"), [(3, 9, 5), (1, 14, 16)])
def test_features_of_every_operation(seed, length, cycles):
    spec = random_spec(seed, length, candidates=7, rounds=1)
    words, features, points = words_and_rows(spec, hard_windows(length))
    timetable = Timetable(spec, length, cycles)
    expects = {"features": in_beats(features, timetable.width), "points": as_points(points)}
    check(FoldedFeatures(timetable), {"symbols": words}, expects)


def test_features_that_are_all_pruned():
    spec = Spec.of([above(back(0, days=1))], [match(0)], [Candidate(2, 0, 4)])
    words, features, points = words_and_rows(spec, hard_windows(4))
    expects = {"features": in_beats(features, 1), "points": as_points(points)}
    check(FoldedFeatures(Timetable(spec, 4, 99)), {"symbols": words}, expects)


def test_features_keep_their_rate_between_windows():
    words, _, points = words_and_rows(SMALL, hard_windows(4)[:1] * 6)
    features = FoldedFeatures(Timetable(SMALL, 4, 5))
    assert set(np.diff(times_of(features, {"symbols": words}, "points", len(points)))) == {5}


@pytest.mark.parametrize(("centres", "cycles", "lanes"), [(1, 4, 1), (5, 7, 3), (3, 10, 1)])
def test_mixture(centres, cycles, lanes):
    plan, (outputs, points) = MixturePlan.of(centres, cycles), mixtures(centres, 24)
    sends = {"outputs": in_beats(outputs, plan.width), "points": as_points(points)}
    check(FoldedMixture(plan), sends, {"counts": as_counts(outputs, points)})
    assert (plan.lanes, plan.cycles) == (lanes, cycles)
    assert set(np.diff(times_of(FoldedMixture(plan), sends, "counts", 12))) == {cycles}


def chain(predictor, length, cycles):
    contents = Contents(Options(rom=True, cycles=cycles))
    plan = plan_prediction(contents, predictor, length, cycles)
    return Prediction(plan, Store(contents)), plan


def test_the_chain_under_stalls():
    predictor = model_with(SMALL, 10).predictor
    words, features, points = words_and_rows(SMALL, hard_windows(10))
    counts = as_counts(predictor.network(features), points)
    check(chain(predictor, 10, 16)[0], {"symbols": words}, {"counts": counts})


def test_the_chain_keeps_its_rate_between_windows():
    """There are more readings than its queues hold."""
    words, _, points = words_and_rows(SMALL, hard_windows(24)[:1] * 2)
    core, plan = chain(model_with(SMALL, 24).predictor, 24, 16)
    times = times_of(core, {"symbols": words}, "counts", len(points))
    assert plan.cycles == 14
    # The network has a rhythm of its own, so a reading may be up to one period late.
    assert np.ptp(times - 14 * np.arange(len(times))) <= 14


def test_too_small_a_budget_is_refused():
    predictor = model_with(SMALL, 96).predictor
    least = least_cycles(predictor, 96)
    assert plan_prediction(Contents(Options()), predictor, 96, least).cycles == least
    with pytest.raises(MeterpressError, match=f"needs {least} cycles"):
        plan_prediction(Contents(Options()), predictor, 96, least - 1)
