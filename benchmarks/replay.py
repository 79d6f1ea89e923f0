"""What `transmit` played of one meter, as calls of the generated C on an emulated processor."""

import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import polars as pl

from meterpress.codec.packets.registers import QUEUE_WORDS, Channel
from meterpress.hls.c.folder import write_folder
from meterpress.hls.c.prefix import Prefix
from meterpress.quant.model import Model
from meterpress.sim.harness.c_builds import CORTEX_M0, CORTEX_M4
from meterpress.sim.harness.packet_runs import EmulatedPackets
from meterpress.sim.packets.calls import Call, Script
from meterpress.sim.packets.scripts import Life

CPUS = {"cortex-m0": CORTEX_M0, "cortex-m4": CORTEX_M4}
_DAY, _QUEUE_READINGS = 86_400, QUEUE_WORDS - 3


def replayed(
    model: Model, rows: pl.DataFrame, packets: pl.DataFrame, bound: int, options: dict
) -> list[Call]:
    """The calls that give these packets again. The readings have no gap, and no packet was lost."""
    script, max_bytes = Script(model), options.get("max_bytes", 51)
    gains = (rows["value"] / model.grid.resolution).round().cast(pl.Int64)
    first = rows["time"].dt.epoch("us")[0] // model.grid.interval
    life = Life(script, [Channel(net=(gains < 0).any(), max_error=bound)], first)
    due = Counter(packets["received"].str.to_datetime().dt.epoch("s"))
    day = life.time // _DAY

    def send() -> None:
        nonlocal day
        life.send(max_bytes)
        due[life.time] -= 1
        if "ack_every" in options and life.time // _DAY > day:
            script.acknowledge(life.downlink())
            day = life.time // _DAY

    if "ack_every" in options:
        script.use_context(0)
    life.push(0)
    for gain in gains:
        life.slot += 1
        while script.meter.waiting == _QUEUE_READINGS:
            send()
        life.push(0, gain)
        while due[life.time]:
            send()
    assert [payload.hex() for payload, _ in life.uplinks] == packets["payload"].to_list()
    return script.calls


def emulated(model: Model, cpu: str, calls: list[Call]) -> int:
    """The instructions of all but the first call, which starts the meter."""
    return sum(each.total() for each in _build(model, cpu).cost(calls, 1).instructions)


@cache
def _build(model: Model, cpu: str) -> EmulatedPackets:
    with tempfile.TemporaryDirectory() as name:
        write_folder(model, Path(name), Prefix())
        return EmulatedPackets(CPUS[cpu], Path(name), Path(name))
