"""`vectors.json`: test vectors for whoever ports or rewrites a model's decoder or encoder."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from meterpress.codec.packets.blob import codec_of
from meterpress.codec.packets.layout import REGISTER_SIZES
from meterpress.quant.model import Model
from meterpress.sim.packets.recordings import FORMS, Recording, recordings
from meterpress.sim.packets.stimulus import Case, Result, judged, sequences

VECTORS = "vectors.json"
_FUZZED = 24
# The forms of the meters whose calls are listed.
_ENCODED = "household", "smallest packets", "gaps and marks", "bounded", "with context"
_ABOUT = {
    "decoding": "Each packet decodes alone to its runs, or has a refusal. With `in_sequence`, it "
    "gives that once the earlier packets of its `meter` are held. Times are seconds since 1970, "
    "payloads are hex, and the rest is in counts. A register is not yet reduced to its size.",
    "refusals": "size: no packet has it. check: damaged, or of another model. context: it follows "
    "readings that are not held. time: it was received too late or too early.",
    "encoding": "A new meter with these channels and queue gives each call's last item as its "
    "result: [push, channel, time, value, status], [packet, max_bytes, payload] or [acknowledge, "
    "downlink, channels given a context].",
}


def write_vectors(model: Model, folder: Path) -> None:
    profile = codec_of(model).profile
    head = {
        "about": _ABOUT,
        "model": f"{profile.identity:08x}",
        "interval": profile.interval,
        "resolution": model.grid.resolution,
        "unit": model.grid.unit,
    }
    cases = judged([model], sequences(model, len(FORMS), _FUZZED))
    meters = recordings(model, len(FORMS), np.random.default_rng(0))
    lists = {
        "decoding": [_decoding(each, profile.interval) for each in cases],
        "encoding": [_encoding(each) for each in meters if each.name in _ENCODED],
    }
    parts = [f"{json.dumps(name)}: {json.dumps(each, indent=1)}" for name, each in head.items()]
    for name, rows in lists.items():
        lines = (json.dumps(row, separators=(",", ":"), default=bytes.hex) for row in rows)
        parts.append(f'"{name}": [\n' + ",\n".join(lines) + "\n]")
    (folder / VECTORS).write_text("{\n" + ",\n".join(parts) + "\n}\n")


def _decoding(case: Case, interval: int) -> dict[str, Any]:
    row = {"name": case.name, "meter": case.meter, "payload": case.payload}
    row |= {"received": case.received, **_result(case.alone, interval)}
    if case.in_sequence != case.alone:
        row["in_sequence"] = _result(case.in_sequence, interval)
    return row


def _result(result: Result, interval: int) -> dict[str, Any]:
    if result.refusal:
        return {"refusal": result.refusal.name.lower()}
    runs = [
        run._replace(start=run.start * interval, size=REGISTER_SIZES[run.size])._asdict()
        for run in result.runs
    ]
    return {"runs": runs}


def _encoding(meter: Recording) -> dict[str, Any]:
    channels = [vars(each) for each in meter.channels]
    return {"name": meter.name, "channels": channels, "queue": meter.queue, "calls": meter.calls}
