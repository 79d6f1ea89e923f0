import json
import re
from dataclasses import replace

import pytest
from mutations import edit, spoil_each_file
from support import exact_only_model, tidy

import meterpress
from meterpress import Channel, Meter, Mismatch
from meterpress.base.grid import Grid
from meterpress.codec.packets.layout import REGISTER_SIZES
from meterpress.hls.js.script import MOST_BYTES
from meterpress.quant.exact.builtin import builtin_model
from meterpress.sim.packets import decoders
from meterpress.sim.packets.recordings import Uplink
from meterpress.sim.packets.stimulus import results

MODEL = exact_only_model(bound=10)


@pytest.fixture(autouse=True)
def fewer_packets(monkeypatch):
    monkeypatch.setattr(decoders, "METERS", decoders.METERS // 3)
    monkeypatch.setattr(decoders, "FUZZED", 60)


@pytest.fixture
def folder(tmp_path):
    meterpress.generate(MODEL, tmp_path, target="js")
    return tmp_path


def test_the_built_in_predictor_is_equal_in_quickjs_on_real_readings():
    model = builtin_model(Grid(900_000_000, 96, 0.001))
    readings = tidy([0.01 * (n * n % 23) for n in range(3 * 96)])
    result = meterpress.verify(model, target="js", simulator="quickjs", data=readings)
    assert (result["ran_on"], result["not_compared"]) == ("quickjs", [])
    assert result["packets_from_data"] > 16


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r'(neurons: "\[\\\n\[-?\d+,-?)(\d)', lambda n: f"{n[1]}{int(n[2]) ^ 1}", "errors"),
        (r"run\.channel < 16", "run.channel < 17", "channel past its limit"),
        (r"need\(run\.left === 0\);", "", "left to settle past its limit"),
        (r"readings\.push\(0\)", "readings.push(-0)", "not plain data"),
        (r"\Z", " " * MOST_BYTES, "more than the 40,960 bytes"),
    ],
    ids=["a weight", "a limit", "what is left", "negative zero", "the size"],
)
def test_a_fault_in_the_script_fails(folder, pattern, replacement, message):
    edit(folder / "meterpress.js", pattern, replacement)
    with pytest.raises(Mismatch, match=rf"{re.escape(message)}.*\nChanged in .*meterpress\.js"):
        meterpress.verify(MODEL, target="js", design=folder, simulator="node")


def test_a_file_that_is_missing_or_junk_fails_by_name(folder):
    assert len(spoil_each_file(MODEL, folder, "js", simulator="node")) == 3


def test_a_second_model_is_forgotten_when_the_script_is_written_without_it(tmp_path):
    meterpress.generate(MODEL, tmp_path, target="js", also=exact_only_model(seed=1))
    both = meterpress.verify(MODEL, target="js", design=tmp_path, simulator="node")
    meterpress.generate(MODEL, tmp_path, target="js")
    one = meterpress.verify(MODEL, target="js", design=tmp_path, simulator="node")
    assert both["packets"] > 1.5 * one["packets"]
    with pytest.raises(Mismatch):
        other = replace(MODEL, predictor=replace(MODEL.predictor, bound=0))
        meterpress.verify(other, target="js", design=tmp_path, simulator="node")


def test_the_vectors_hold_for_a_new_meter_and_a_new_server(folder):
    vectors = json.loads((folder / "vectors.json").read_text())
    for each in vectors["encoding"]:
        meter = Meter(MODEL, [Channel(**n) for n in each["channels"]], each["queue"])
        for name, *given, expected in each["calls"]:
            got = getattr(meter, name)(*(bytes.fromhex(n) if type(n) is str else n for n in given))
            assert (got.hex() if name == "packet" else got) == expected
    rows = vectors["decoding"]
    uplinks = [Uplink("", bytes.fromhex(n["payload"]), n["received"]) for n in rows]
    for row, result in zip(
        rows, results([MODEL], uplinks, [n["meter"] for n in rows]), strict=True
    ):
        expected = row.get("in_sequence", row)
        assert expected.get("refusal", "none") == result.refusal.name.lower()
        assert [(n["start"], n["size"], n["readings"]) for n in expected.get("runs", [])] == [
            (900 * n.start, REGISTER_SIZES[n.size], n.readings) for n in result.runs
        ]
    assert {n.get("refusal") for n in rows} == {None, "size", "check", "context", "time"}
