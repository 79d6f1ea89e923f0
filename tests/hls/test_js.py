import json
import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from unittest import mock

import numpy as np
import pytest
from specs import model_with, random_spec
from support import exact_only_model, random_network

import meterpress
from meterpress import Channel, Meter, MeterpressError
from meterpress.base import tools
from meterpress.base.grid import Grid
from meterpress.hls.js.script import MOST_BYTES, script_of
from meterpress.quant.exact.builtin import builtin_model
from meterpress.quant.exact.mixture import OUTPUT
from meterpress.quant.exact.spec import FEATURE
from meterpress.sim.packets import decoders

GRID = Grid(900_000_000, 96, 0.001, "kWh")
MODEL = replace(exact_only_model(), grid=GRID)
NOON = int(datetime(2025, 3, 1, 12, tzinfo=UTC).timestamp())

# Parses the script as ECMAScript 5 with Node's own copy of Acorn, and runs it with no later
# built-in. The clock stands at `now`.
IN_ES5 = """
const {source, uplinks, now} = JSON.parse(require("fs").readFileSync(0, "utf8"));
require("internal/deps/acorn/acorn/dist/acorn").parse(source, {ecmaVersion: 5});
const kept = {
  "this": "Object Function Array String Boolean Number Math Date JSON NaN Infinity undefined",
  "Math": "abs ceil floor max min round",
  "Object": "prototype keys",
  "Number": "prototype",
  "Array": "prototype isArray",
  "Array.prototype": "constructor length concat join push slice unshift some forEach map reduce",
  "String.prototype": "constructor length toString valueOf replace slice",
};
const vm = require("vm"), context = vm.createContext();
const run = code => vm.runInContext(code, context);
for (const [owner, names] of Object.entries(kept)) {
  for (const name of Object.getOwnPropertyNames(run(owner))) {
    if (!names.split(" ").includes(name)) run(`delete ${owner}["${name}"]`);
  }
}
context.Date = function (...given) { return given.length ? new Date(...given) : new Date(now); };
run(source);
console.log(JSON.stringify(uplinks.map(each => context.decodeUplink(each))));
"""


def decoded(models, *uplinks, now=NOON):
    given = json.dumps({"source": script_of(models), "uplinks": uplinks, "now": 1000 * now})
    command = [tools.require("node"), "--expose-internals", "-e", IN_ES5]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def uplink(values, channel=None, model=MODEL):
    meter = Meter(model, [channel or Channel()])
    for slot, value in enumerate(values):
        meter.push(0, NOON + 900 * slot, value)
    return {"bytes": list(meter.packet(51)), "recvTime": "2025-03-01T13:00:07Z"}


def test_the_output_is_in_the_models_unit_and_has_no_float_noise():
    plain, wrapped, exporting, dial = decoded(
        [MODEL],
        uplink([12_345_678, 12_345_687, 12_345_700, 12_345_700]),
        uplink([99_990, 99_999, 8], Channel(register_size=100_000)),
        uplink([5, 2**32 - 4, 2**32 - 13], Channel(net=True)),
        uplink([99_996, 99_987], Channel(100_000, net=True)),
    )
    assert 9 * 0.001 != 0.009
    assert (plain["data"]["unit"], plain["warnings"]) == ("kWh", [])
    assert plain["data"]["runs"] == [
        {
            "channel": 0,
            "start": "2025-03-01T12:00:00Z",
            "end": "2025-03-01T12:45:00Z",
            "interval": 900,
            "startRegister": 12345.678,
            "endRegister": 12345.7,
            "total": 0.022,
            "net": False,
            "maxError": 0,
            "readings": [0.009, 0.013, 0],
        }
    ]
    names = "startRegister", "endRegister", "total", "registerSize"
    runs = [each["data"]["runs"][0] for each in (wrapped, exporting, dial)]
    assert [[run.get(name) for name in names] for run in runs] == [
        [99.99, 0.008, 0.018, 100],
        [0.005, -0.013, -0.018, None],
        [99.996, 99.987, -0.009, 100],
    ]


def test_a_bad_packet_gives_its_reason_and_no_data():
    good = uplink([0, 70, 90])
    outputs = decoded(
        [MODEL],
        {"recvTime": good["recvTime"]},
        good | {"bytes": [*good["bytes"][:-1], good["bytes"][-1] ^ 1]},
        uplink([0, 70, 90], model=replace(exact_only_model(seed=1), grid=GRID)),
        good | {"recvTime": "2025-05-01T00:00:00Z"},
    )
    assert not any("data" in each for each in outputs)
    reasons = [each["errors"][0].split(":")[0] for each in outputs]
    assert reasons == ["size", "check", "check", "time"]


def test_without_a_time_the_clock_stands_in_and_never_misplaces_a_packet():
    good = uplink([0, 70, 90])
    untimed = [{"bytes": good["bytes"]}, *(good | {"recvTime": n} for n in (0, None, "soon"))]
    expected, *outputs = decoded([MODEL], good, *untimed, now=NOON + 86_400)
    for output in outputs:
        assert output["data"] == expected["data"]
        assert "no recvTime" in output["warnings"][0]
    assert "data" not in decoded([MODEL], untimed[0], now=NOON + 400 * 86_400)[0]


def test_a_unit_stays_text():
    unit = '"*/ $parts \\\n\u2028</script>m\u00b3'
    model = replace(MODEL, grid=replace(GRID, unit=unit))
    assert script_of([model]).isascii()
    assert decoded([model], uplink([0, 1], model=model))[0]["data"]["unit"] == unit


def test_the_built_in_predictor_fits_a_server_and_a_far_larger_one_is_refused():
    model = builtin_model(GRID)
    assert len(script_of([model])) <= MOST_BYTES
    [output] = decoded([model], uplink([0, 70, 90], model=model))
    assert output["data"]["runs"][0]["readings"] == [0.07, 0.02]
    wide = random_network(np.random.default_rng(0), [16, 400, 12], FEATURE, OUTPUT)
    with pytest.raises(MeterpressError, match="takes 40,960; train a smaller predictor"):
        script_of([replace(MODEL, predictor=replace(MODEL.predictor, network=wide))])


def test_every_operation_and_a_second_model_equal_the_reference(monkeypatch):
    monkeypatch.setattr(decoders, "METERS", decoders.METERS // 3)
    monkeypatch.setattr(decoders, "FUZZED", 40)
    model = model_with(random_spec(0, 6), 6, bound=3)
    result = meterpress.verify(model, target="js", also=MODEL, simulator="node")
    assert 0 < result["packets_refused"] < result["packets"] - 100
    assert {"errors", "readings", "unit", "wraps"} <= set(result["stages"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prefix": "meter"}, "--prefix does not apply to js"),
        ({"lanes": 2}, "--lanes does not apply to js"),
        ({"also": MODEL}, "both models send the same packets"),
        ({"also": MODEL, "target": "c"}, "--also does not apply to c"),
    ],
)
def test_options_that_do_not_apply_are_refused(options, message, tmp_path):
    with pytest.raises(MeterpressError, match=message):
        meterpress.generate(MODEL, tmp_path / "codec", **{"target": "js"} | options)
    assert not list(tmp_path.glob("codec/*"))


def test_a_missing_engine_is_a_failure(tmp_path):
    meterpress.generate(MODEL, tmp_path, target="js")
    with mock.patch.object(tools, "find", return_value=None), pytest.raises(MeterpressError) as bad:
        meterpress.verify(MODEL, target="js", design=tmp_path)
    assert "install QuickJS or Node.js" in str(bad.value)
