"""Each part of the streamed exact path but the predictor, alone: under stalls, and its rate."""

from functools import cache
from itertools import repeat

import numpy as np
import pytest
from framing import THIRD, Planned, coded, random_frames, split
from rates import times_of
from stalls import check, framed, run
from support import exact_only_model

from meterpress.base.errors import MeterpressError
from meterpress.rtl.contents import Contents, Options
from meterpress.rtl.exact.coders.bank import CoderBank
from meterpress.rtl.exact.passes.choice import Choice
from meterpress.rtl.exact.passes.division import Division
from meterpress.rtl.exact.passes.lowering import Lowering
from meterpress.rtl.exact.passes.survey import Survey
from meterpress.rtl.exact.passes.writer import Writer
from meterpress.rtl.exact.path import least_cycles, plan_exact
from meterpress.rtl.exact.ports import Token, Verdict

LENGTH, LEAST = 5, -(2**31)


@cache
def windows():
    return [
        Planned([120, 0, None, 4000, 30]),
        Planned([LEAST, 2**31 - 1, 0, 1, -1]),
        Planned([None] * LENGTH),
        Planned([None, None, -600, 84, 36], 24, exact_total=1),
        Planned([1, 0, None, 1 << 30, (1 << 30) - 99], 2**31 - 1, exact_total=1),
        Planned([0, 3, 5, 2, None], 4),
        Planned([7, -20, 1, 12, 4], 9, exact_total=1),
        Planned([LEAST] * LENGTH, 64),
        Planned([1000, 1003, 1009, 1020, 1001], 3),
    ]


@cache
def day(bound=0):
    """Multiples of 10, of which the largest has 6 bits."""
    return Planned((10 * np.random.default_rng(0).integers(8, 64, 24)).tolist(), bound)


def items(name, planned=None):
    return [item for each in planned or windows() for item in getattr(each, name)()]


def streams(*names, planned=None, **renamed):
    return {port: items(name, planned) for port, name in ({n: n for n in names} | renamed).items()}


def test_survey():
    expects = streams("sizes", "extremes", copies="readings", window="survey")
    for each in expects["window"]:
        each |= {"bound": 0, "exact_total": 0}
    check(Survey(LENGTH), streams("readings"), expects)

    assert (
        np.diff(times_of(Survey(24), streams("readings", planned=[day()] * 2), "window", 2))
        <= 9 * 24
    )


def test_a_mode_is_for_one_window_and_its_bound_is_limited():
    widest, plain = windows()[4], windows()[0]
    # In this order, the seeded stalls let the mode come first.
    sends = {"readings": items("readings", [widest, plain]), "mode": widest.mode()}
    expects = streams(
        "sizes", "extremes", copies="readings", window="survey", planned=[widest, plain]
    )
    check(Survey(LENGTH), sends, expects)


def test_division():
    check(Division(LENGTH), streams("sizes", "survey"), streams("divided", window="lattice"))
    sends = streams("sizes", "survey", planned=[day(10)])
    assert np.ptp(times_of(Division(24), sends, "divided", 24)) <= 9 * 24


def test_lowering():
    sends = streams("divided", "lattice")
    check(Lowering(LENGTH), sends, streams("quantized", window="choices"))
    # At a step of 101 it tries 8 lowerings, and then quantizes.
    sends = streams("divided", "lattice", planned=[day(50)] * 2)
    assert np.diff(times_of(Lowering(24), sends, "window", 2)) <= 8 * (24 + 12) + 2 * 24 + 12


def test_writer():
    def ends(token):
        return token["kind"] == Token.END

    def finished(got):
        return sum(map(ends, got["tokens"])) == len(windows())

    got = run(Writer(LENGTH), streams("quantized", "choices"), ["symbols", "tokens"], finished)
    assert got["symbols"] == items("symbols")
    frames = [coded(tokens, repeat(THIRD)) for tokens in split(got["tokens"], ends)]
    assert frames == [each.predicted(usual_bound=0) for each in windows()]
    times = times_of(Writer(24), streams("quantized", "choices", planned=[day()]), "symbols", 27)
    assert set(np.diff(times[3:])) == {3}


def test_choice():
    """A predicted frame of the same size loses, and so does any of a flat window. The last wins."""
    planned = [*windows(), windows()[7], windows()[0]]
    frames = [each.packed() for each in planned]
    sizes = [*map(len, frames[:-2]), 2, len(frames[-1]) - 1]
    sends = streams("readings", "extremes", planned=planned) | {"predicted_size": sizes}
    verdicts = [Verdict.DROPPED] * (len(planned) - 1) + [Verdict.PREDICTED]
    check(Choice(LENGTH, 4), sends, {"verdict": verdicts, "frame": framed(frames[:-1])})


def coding(frames):
    return {
        "tokens": [token for tokens, _ in frames for token in tokens],
        "counts": [
            dict(zip(("total", "below", "count"), triple, strict=True))
            for _, counts in frames
            for triple in counts
        ],
        "verdict": [Verdict.PREDICTED] * len(frames),
    }


def test_coders_keep_their_frames_in_order():
    frames = random_frames(24)
    rows = [b"\x80" + coded(*frame) for frame in frames]
    check(
        CoderBank(LENGTH, 3), coding(frames), {"size": list(map(len, rows)), "frame": framed(rows)}
    )


@pytest.mark.parametrize(("coders", "most"), [(1, 22), (2, 11)])
def test_two_coders_are_twice_as_fast(coders, most):
    """Each symbol costs 6 bits."""
    tokens = [{"kind": Token.SYMBOL}] * 12 + [{"kind": Token.END}]
    frames = [(tokens, [(5 << 20, 99, 5 << 14)] * 12)] * 4
    times = times_of(CoderBank(12, coders), coding(frames), "size", 4)
    assert (times[3] - times[1]) / 24 <= most + 1


def test_logic_falls_as_the_budget_grows():
    predictor = exact_only_model().predictor
    least, budgets = least_cycles(predictor, 96), (16, 24, 200, 300)
    plans = [plan_exact(Contents(Options()), predictor, 96, each) for each in (least, *budgets)]
    assert [each.coders for each in plans] == [2, 2, 1, 1, 0]
    assert all(each.cycles <= most for each, most in zip(plans, (least, *budgets), strict=True))
    with pytest.raises(MeterpressError, match=f"at least {least} cycles in windows of 96"):
        plan_exact(Contents(Options()), predictor, 96, least - 1)
