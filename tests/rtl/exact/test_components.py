"""Each part of the exact encoder alone, under seeded stalls and back to back."""

import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring
from framing import coded, random_frames, split
from predictions import counts_of, described, mixtures
from specs import random_spec
from stalls import check, framed, run
from support import exact_only_model

from meterpress.codec.exact.modes import WITH_TOTAL, encode_in_modes
from meterpress.quant.exact.presets import above, back, match, smaller
from meterpress.quant.exact.spec import SYMBOLS, Candidate, Op, Spec, Step
from meterpress.rtl.contents import Options
from meterpress.rtl.exact.features import Features
from meterpress.rtl.exact.frame_buffer import FrameBuffer
from meterpress.rtl.exact.mixture import Mixture
from meterpress.rtl.exact.planner import Planner
from meterpress.rtl.exact.ports import UNKNOWN, Token, Verdict, largest_frame
from meterpress.rtl.exact.pruning import Pruned
from meterpress.rtl.exact.range_coder import RangeCoder
from meterpress.rtl.exact.window import WindowBuffer
from meterpress.rtl.layout import core_contents
from meterpress.rtl.store import Store


def test_range_coder():
    frames = random_frames(60)
    sends = {
        "tokens": [token for tokens, _ in frames for token in tokens],
        "counts": [word for _, counts in frames for triple in counts for word in triple],
    }
    got = run(RangeCoder(), sends, ["coded"], lambda n: sum(m["last"] for m in n["coded"]) >= 60)
    for row, frame in zip(split(got["coded"], lambda n: n["last"]), frames, strict=True):
        value = sum(n["data"] + 256 * n["carry"] << 8 * at for at, n in enumerate(row[::-1]))
        assert value.to_bytes(len(row)) == coded(*frame)


def test_frame_buffer():
    """256 stands for a carry. The second frame is too long, and the third is dropped too."""
    rows = [[0x12, 0xFF, 0xFF, 256 + 3, 0xFF, 256], [256 + 255] * 40, [1, 2], [0]]
    rows[1][0] = 0
    sends = {
        "coded": [
            {"data": n["data"] & 255, "carry": n["data"] >> 8, "last": n["last"]}
            for n in framed(rows)
        ],
        "verdict": [Verdict.PREDICTED, Verdict.DROPPED, Verdict.DROPPED, Verdict.PACKED],
    }
    frames = framed([[0x80, 0x13, 0, 0, 4, 0, 0], [0xC0, 0]])
    check(FrameBuffer(4), sends, {"size": [7, largest_frame(4), 3, 2], "frame": frames})


@pytest.mark.parametrize("centres", [1, 3])
def test_mixture(centres):
    outputs, points = mixtures(centres, 24)
    counts = [word for row in zip(outputs, points, strict=True) for word in counts_of(*row)]
    sends = {"outputs": framed(outputs), "points": framed(points)}
    check(Mixture(centres), sends, {"counts": counts})


def test_features():
    spec, random = random_spec(3, 9, candidates=5, rounds=1), np.random.default_rng(0)
    windows = [
        (random.integers(9, size=9), np.zeros(9, bool)),
        (random.choice([1 - SYMBOLS, 1, SYMBOLS - 1], 9), np.arange(9) % 8 == 0),
        (random.integers(-99, 99, 9), np.arange(9) % 3 != 1),
    ]
    symbols, expects = [], {"features": [], "points": []}
    for counts, missing in windows:
        features, points = described(spec, counts, missing, 0)
        symbols += [*np.where(missing, UNKNOWN, counts).tolist(), int(points[0, 0]), 0, 0]
        expects["features"] += framed(features)
        expects["points"] += framed(points)
    check(Features(spec, 9), {"symbols": symbols}, expects)


def test_what_reads_only_earlier_days_is_pruned():
    usual = smaller(back(0, days=1), back(0, days=2))
    candidates = [Candidate(1, 0, 4), Candidate(1, -2, 4)]
    spec = Spec.of([above(usual), above(back(-1, days=1))], [usual, match(0)], candidates)
    pruned = Pruned(spec, 96)
    features = [pruned.program[n] for n in pruned.features]
    assert features[0] == Step(Op.CONSTANT, 128)
    assert pruned.program[features[1].a] == Step(Op.BACK, 0, 95)
    assert [pruned.program[n].op for n in pruned.centres] == [Op.LAST] * 2
    assert (pruned.candidates, pruned.matches, len(pruned.needed)) == ([Candidate(0, 94, 4)], 0, 4)


class BufferedPlanner(wiring.Component):
    def __init__(self, model):
        length, store = model.grid.length, Store(core_contents(model, Options(rom=True)))
        self.buffer, self.planner = WindowBuffer(length, store), Planner(length)
        super().__init__({})

    def __getattr__(self, port):
        return getattr(self.buffer if port in ("readings", "mode") else self.planner, port)

    def elaborate(self, platform):
        m = Module()
        m.submodules += [self.buffer, self.planner]
        wiring.connect(m, self.buffer.window, self.planner.window)
        return m


@pytest.mark.parametrize(
    ("counts", "mode", "verdicts"),
    [
        ([1, 0, None, 1 << 30, (1 << 30) - 99], 1 << 28 | WITH_TOTAL, [Verdict.PREDICTED]),
        ([0, 0, (1 << 30) + 1, 0, 1], 0, [Verdict.PREDICTED]),
        ([3, None, 0, 2, 1], 0, [Verdict.DROPPED, Verdict.PACKED]),
        ([-9] * 5, 2, [Verdict.PACKED]),
    ],
)
def test_planner(counts, mode, verdicts):
    """An empty window comes first. The reference's coder and predictor complete the frame."""
    model, missing = exact_only_model(length=5), np.array([n is None for n in counts])
    counts = np.array([n or 0 for n in counts])
    [frame] = encode_in_modes(model, counts[None], missing[None], np.array([mode]))
    assert frame[0] >> 6 == verdicts[-1].value
    readings = [{"value": int(n), "missing": int(m)} for n, m in zip(counts, missing, strict=True)]
    sends = {
        "mode": [{"max_error": mode % WITH_TOTAL, "exact_total": mode // WITH_TOTAL}] * 2,
        "readings": [{"missing": 1}] * 5 + readings,
        "size": [len(frame)] * len(verdicts),
    }
    outputs = "symbols", "tokens", "verdict"
    got = run(BufferedPlanner(model), sends, outputs, lambda n: n["verdict"] == verdicts)
    assert got["verdict"] == verdicts
    features, points = described(model.predictor.spec, counts, missing, mode % WITH_TOTAL)
    if verdicts != [Verdict.PACKED]:
        assert np.array(got["symbols"][:5])[~missing].tolist() == points[:, 1].tolist()
    tokens = split(got["tokens"], lambda n: n["kind"] == Token.END)[-1]
    triples = map(counts_of, model.predictor.network(features), points, strict=True)
    assert bytes([verdicts[-1].value << 6]) + coded(tokens, triples) == frame
