"""`decompress` on logs as network servers store them."""

import base64
import gzip
import json
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from radio import INTERVAL, MODEL, drained, household
from support import exact_only_model

import meterpress
from meterpress import BadPackets, Channel, Meter, MeterpressError
from meterpress.cli import main
from meterpress.codec.packets import logs
from meterpress.quant.storage import save_model

MIDNIGHT = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())
EUIS = {"007": "70b3d57ed0000001", "b": "70b3d57ed0000002"}
GAINS = household(48)


def uplinks_of(name, channels=1, max_error=0, receiver=None):
    meter = Meter(MODEL, [Channel(max_error=max_error)] * channels)
    for at, value in enumerate(np.cumsum([100, *GAINS])):
        time = MIDNIGHT + at * INTERVAL
        for channel in range(channels):
            meter.push(channel, time, value * (channel + 1))
        for payload in drained(meter, 200) if at and at % 16 == 0 else ():
            yield name, time + 3, payload
            if receiver:
                receiver.receive(name, payload, time)
                assert meter.acknowledge(receiver.acknowledgement(name)) == channels


def table_of(uplinks):
    return pl.DataFrame(list(uplinks), ["meter", "received", "payload"], orient="row")


@pytest.fixture(scope="module")
def uplinks():
    return [each for name in EUIS for each in uplinks_of(name)]


@pytest.fixture(scope="module")
def expected():
    times = pl.from_epoch(pl.Series(MIDNIGHT + INTERVAL * np.arange(48)), "s")
    one = pl.DataFrame({"time": times.dt.replace_time_zone("UTC"), "value": GAINS / 1000})
    return pl.concat(one.select(pl.lit(name).alias("meter"), pl.all()) for name in EUIS)


def iso(time, ending=".868680817Z"):
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S") + ending


def b64(payload):
    return base64.b64encode(payload).decode()


def things_stack(name, time, payload, port=1):
    ids = {"device_id": name, "application_ids": {"application_id": "app"}}
    message = {"f_port": port, "frm_payload": b64(payload), "decoded_payload": {"data": [1]}}
    return {
        "end_device_ids": ids | {"dev_eui": EUIS[name].upper()},
        "received_at": iso(time),
        "uplink_message": message,
    }


def console(name, time, payload, event="as.up.data.forward"):
    return {"name": event, "time": iso(time), "data": things_stack(name, time, payload)}


def chirpstack(name, time, payload):
    device = {"deviceName": name, "devEui": EUIS[name]}
    return {"time": iso(time, ".5+00:00"), "deviceInfo": device, "fPort": 1, "data": b64(payload)}


def chirpstack_3(name, time, payload):
    device = {"deviceName": name, "devEUI": b64(bytes.fromhex(EUIS[name]))}
    return device | {"rxInfo": [{"time": None}, {"time": iso(time)}], "data": b64(payload)}


def as_lines(objects, between="\n"):
    return between.join(map(json.dumps, objects)) + "\n"


SERVERS = {
    "webhook": things_stack,
    "storage": lambda *uplink: {"result": things_stack(*uplink)},
    "console": console,
    "chirpstack": chirpstack,
    "chirpstack 3": chirpstack_3,
    "flat": lambda name, time, data: {"meter": name, "received": time * 1e3, "payload": data.hex()},
}
LAYOUTS = {
    "lines": lambda objects: as_lines(objects, "\r\n\n"),
    "array": json.dumps,
    "indented array": lambda objects: json.dumps(objects, indent=2),
    "indented objects": lambda objects: "".join(json.dumps(n, indent=1) + "\n" for n in objects),
    "mqtt": lambda objects: "".join(f"v3/app/devices/up {json.dumps(n)}\n" for n in objects),
}


@pytest.mark.parametrize("server", SERVERS)
def test_each_servers_json(server, uplinks, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_LARGE_BYTES", 0)
    (path := tmp_path / "log").write_text(as_lines(SERVERS[server](*each) for each in uplinks))
    assert_frame_equal(meterpress.decompress(path, MODEL, ids="name")[:, :3], expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_in_pieces_with_a_bad_line_named(layout, uplinks, expected, tmp_path):
    objects = [things_stack(*each) for each in uplinks * 5]
    text = LAYOUTS[layout]([*objects, things_stack("b", MIDNIGHT, b"damaged"), *objects[:2]])
    (path := tmp_path / "log.json").write_text(text)
    with pytest.raises(BadPackets, match="meter 'b': it") as raised:
        meterpress.decompress(path, MODEL, partition=1000)
    assert_frame_equal(raised.value.readings[:, :3], expected)
    opening = text.rindex("{", 0, text.rindex("end_device_ids", 0, text.index(b64(b"damaged"))))
    assert raised.value.packets["line"].to_list() == [text.count("\n", 0, opening) + 1]


def test_a_folder_of_both_servers_with_other_events(uplinks, expected, tmp_path):
    join = {"end_device_ids": {"device_id": "b"}, "received_at": iso(MIDNIGHT), "join_accept": {}}
    status = {"time": iso(MIDNIGHT), "deviceInfo": {"devEui": EUIS["b"]}, "batteryLevel": 75.5}
    encrypted = console("b", MIDNIGHT, b"encrypted", "ns.up.data.forward")
    others = [join, status, encrypted, things_stack("b", MIDNIGHT, b"mac", 0)]
    mixed = [chirpstack(*uplinks[0]), *others, things_stack("b", MIDNIGHT, b"battery", 9)]
    (folder := tmp_path / "logs").mkdir()
    (folder / "0.jsonl.gz").write_bytes(gzip.compress(as_lines(mixed).encode()))
    (folder / "notes.csv").write_text("meter,floor\nb,3\n")
    for number, uplink in enumerate(uplinks[1:], 1):
        (folder / f"{number}.json").write_text(json.dumps(console(*uplink), indent=2), "utf-16")
    result = meterpress.decompress_to(folder, tmp_path / "out.parquet", MODEL, ids="eui", port=1)
    by_eui = expected.with_columns(pl.col("meter").replace(EUIS))
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet")[:, :3], by_eui)
    assert {each["what"]: each["count"] for each in result["account"]["notes"]} == {
        "files skipped": 1,
        "other events and empty uplinks skipped": 4,
        "uplinks on another port skipped": 1,
    }


@pytest.mark.parametrize(
    ("header", "row", "zoned"),
    [
        ("meter,received,payload", lambda m, t, p: f"{m},{iso(t, '')},{p.hex()}", False),
        ("Payload;Meter;Received", lambda m, t, p: f"{b64(p).rstrip('=')};{m};{t}.25", True),
        ("device_id,received_at,frm_payload", lambda m, t, p: f"{m},{t}000,{b64(p)}", True),
        (
            "time,device_name,tags,f_port,data",
            lambda m, t, p: f'{iso(t, ".1+02").replace("T", " ")},{m},"{{}}",1,\\x{p.hex()}',
            True,
        ),
    ],
)
def test_tables(header, row, zoned, uplinks, expected, tmp_path):
    (path := tmp_path / "log.csv").write_text("\n".join([header, *(row(*n) for n in uplinks)]))
    times = expected["time"].dt.replace_time_zone("UTC" if zoned else None)
    assert_frame_equal(meterpress.decompress(path, MODEL)[:, :3], expected.with_columns(times))


def test_base64_that_is_also_hex_is_not_lost():
    meter, start = Meter(MODEL), 1_895_395 * INTERVAL
    for at in range(3 + 1):
        meter.push(0, start + at * INTERVAL, 0)
    text = b64(meter.packet(51))
    assert len(bytes.fromhex(text)) == 4
    table = meterpress.decompress(table_of([("a", start + 86_400, text)]), MODEL)
    assert table["value"].to_list() == [0] * 3


def test_a_repeat_with_a_wrong_time_spoils_nothing(uplinks, expected):
    years = [(name, time + n * 10**8, data) for name, time, data in uplinks for n in (-1, 0, 1)]
    assert_frame_equal(meterpress.decompress(table_of(years), MODEL)[:, :3], expected)


def test_bad_rows_are_named_and_the_others_written(uplinks, expected, tmp_path, capsys):
    good = [f"{name},{iso(time)},{payload.hex()}" for name, time, payload in uplinks]
    other = next(uplinks_of("c", max_error=9))
    bad = {
        "b,yesterday,abcdef": "line 2, meter 'b': it has the time 'yesterday'",
        f"b,{MIDNIGHT},n/a?": "line 3, meter 'b': it has the payload 'n/a?'",
        f",{MIDNIGHT},abcdef": "line 4: it names no meter",
        "": "",
        f"b,{MIDNIGHT},ab,cd": "line 6, meter 'b': it is no packet",
        f"c,{other[1] + 50 * 86_400},{other[2].hex()}": "line 7, meter 'c': it is dated",
        good[0][:-2]: "line 8, meter '007': it fails its check",
        "b,2024-01-": "line 9, meter 'b': it has the time",
    }
    (tmp_path / "log.csv").write_text("\n".join(["meter,received,payload", *bad, *good]))
    save_model(MODEL, tmp_path / "model")
    line = f"decompress {tmp_path}/log.csv --model {tmp_path}/model -o {tmp_path}/out.parquet"
    assert main([*line.split(), "--json"]) == 1
    printed = capsys.readouterr()
    assert [each for each in bad.values() if each not in printed.err] == []
    listed = json.loads(printed.out)["bad_packets"]
    assert [each["file"] for each in listed] == [str(tmp_path / "log.csv")] * 7
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet")[:, :3], expected)


def test_damaged_json_costs_only_its_own_line(uplinks, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_LARGE_BYTES", 0)
    lines = [json.dumps(things_stack(*each)) for each in uplinks]
    torn = [lines[0][40:], lines[0], lines[1][:50], '{"a": NaN}', *lines[1:], lines[2][:-1]]
    (path := tmp_path / "log").write_text("\n".join(torn))
    with pytest.raises(BadPackets, match="line 3: it is not a whole JSON object") as raised:
        meterpress.decompress(path, MODEL)
    assert raised.value.packets["line"].to_list() == [1, 3, 4, 10]
    assert_frame_equal(raised.value.readings[:, :3], expected)


def test_a_wrong_model_is_named_and_replaces_no_output(uplinks, tmp_path):
    with pytest.raises(BadPackets, match="the model is probably wrong"):
        meterpress.decompress_to(table_of(uplinks), tmp_path / "out.csv", exact_only_model(seed=4))
    assert not list(tmp_path.iterdir())


def test_two_devices_under_one_id_share_no_register(uplinks, tmp_path):
    swapped = things_stack(*uplinks[2])
    swapped["end_device_ids"]["dev_eui"] = EUIS["b"]
    (path := tmp_path / "log").write_text(as_lines([things_stack(*uplinks[0]), swapped]))
    table = meterpress.decompress(path, MODEL)
    assert (len(table), table["gap_total"].count()) == (32, 0)


def test_channels_have_the_logs_names_or_those_given_or_numbers(uplinks):
    log = table_of([*uplinks[:3], *uplinks_of("two", 2)])

    def series(log, **options):
        table = meterpress.decompress(log, MODEL, **options)
        sums = table.group_by("meter", "channel", maintain_order=True).agg(pl.col("value").sum())
        return sums.with_columns((pl.col("value") * 1000 / GAINS.sum()).round()).rows()

    assert series(log) == [("007", "0", 1), ("two", "0", 1), ("two", "1", 2)]
    assert series(log, channels="in,ex") == [("007", "in", 1), ("two", "ex", 2), ("two", "in", 1)]
    named = log.with_columns(channels=pl.when(meter="two").then(pl.lit("x;y")))
    assert series(named) == [("007", None, 1), ("two", "x", 1), ("two", "y", 2)]


def test_picking_and_totals_in_a_zone(uplinks, tmp_path):
    """Windows last 6 hours. The second packet is lost, and its gap spans two of them."""
    log, output, totals = table_of(uplinks[::2]), tmp_path / "out.csv", tmp_path / "t.parquet"
    picking = {"meter": "007", "since": "2024-01-01 01:30", "timezone": "Europe/Zurich"}
    result = meterpress.decompress_to(log, output, MODEL, totals=totals, **picking)
    assert output.read_text().splitlines()[1].startswith("007,2024-01-01T01:30:00+01:00,")
    assert (result["readings"], result["gaps"]) == (30, 1)
    [account] = result["account"]["channels"]
    assert (account["out"], account["in_gaps"]) == (GAINS[2:].sum() / 1e3, GAINS[16:32].sum() / 1e3)
    assert pl.read_parquet(totals)["readings", "total", "exact"].rows() == [
        (14, GAINS[2:32].sum() / 1000, False),
        (12, GAINS[32:44].sum() / 1000, False),
        (4, GAINS[44:].sum() / 1000, True),
    ]


def test_acknowledgements_from_a_live_server_and_from_its_log(tmp_path):
    receiver = meterpress.Receiver(MODEL)
    log = table_of(uplinks_of("a", 2, receiver=receiver))
    meterpress.decompress_to(log.reverse(), tmp_path / "out.csv", MODEL, acks=tmp_path / "acks.csv")
    assert pl.read_csv(tmp_path / "acks.csv").rows() == [("a", receiver.acknowledgement("a").hex())]
    assert receiver.acknowledgement("b") == b""
    with pytest.raises(MeterpressError, match="meter 'b' builds on packets"):
        receiver.receive(
            *log.with_columns(meter=pl.lit("b"))["meter", "payload", "received"].row(1)
        )
    with pytest.raises(BadPackets, match=r"2 bad packet.*\n.*builds on packets"):
        meterpress.decompress(log[1:], MODEL)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("meter,payload\na,abcdef\n", {}, "no column for a time of arrival"),
        ("meter,time,value\na,2024-01-01,1\n", {}, "no column for a payload"),
        ("meter,received,payload\n", {}, "holds no packets"),
        ('{"join_accept": {}}', {}, "no packets, only other events"),
        ("meter,received,payload\na,1,ab\n", {"meter": "b"}, "no packets of meter 'b'"),
        ("meter,start,payload\na,2024-01-01,ab\n", {"port": 2}, "--port is for a log"),
        ("meter,received,payload\n", {"channels": "a,a"}, "a different name for each"),
    ],
)
def test_what_is_refused(content, options, cause, tmp_path):
    (path := tmp_path / "log.csv").write_text(content)
    with pytest.raises(MeterpressError, match=cause):
        meterpress.decompress(path, MODEL, **options)


def test_other_commands_send_a_log_to_decompress(uplinks, tmp_path):
    (path := tmp_path / "log").write_text(as_lines(things_stack(*each) for each in uplinks))
    with pytest.raises(MeterpressError, match="is a log of packets; turn it into readings first"):
        meterpress.classify(path, MODEL)
