"""Uplinks to runs: each packet once, however often and however it was logged."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from meterpress.base.arrays import Longs
from meterpress.base.errors import MeterpressError
from meterpress.base.outputs import PathLike
from meterpress.codec.frames import Frames
from meterpress.codec.packets.blob import codec_of
from meterpress.codec.packets.decoder import Packets, Refusal, glance
from meterpress.codec.packets.held import Held
from meterpress.codec.packets.layout import LARGEST_PACKET, MOST_READINGS
from meterpress.codec.packets.server import Server
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model

REFUSALS = {
    Refusal.SIZE: (
        f"is no packet, which has 3 to {LARGEST_PACKET} bytes; if other data shares the log, pick "
        "the packets with --port"
    ),
    Refusal.CHECK: (
        "fails its check: it is damaged, of another model, or its meter's clock is far off; give "
        "each model that is in use with --model"
    ),
    Refusal.CONTEXT: (
        "builds on packets that the log lacks, or else is damaged or of another model; give the "
        "log from 22 days earlier, and each model that is in use"
    ),
    Refusal.TIME: (
        "is dated over 2 days after its arrival, or over 37 days before; check the log's time and "
        "the meter's clock"
    ),
}


@dataclass(frozen=True)
class Reception:
    """`packets` has one row for each, with its `refusal`. A run's `packet` is its place there."""

    packets: pl.DataFrame
    runs: Held
    server: Server


def received(uplinks: pl.DataFrame, models: Sequence[Model]) -> Reception:
    """`uplinks` are rows of `read_log`.

    A packet's earliest row is tried first. If that fails, its other times are tried, and its text
    as base64.
    """
    uplinks = uplinks.sort("received", maintain_order=True)
    packets = uplinks.unique(["meter", "payload"], keep="first", maintain_order=True)
    server = Server(models)
    refusals = _receive(server, packets)
    first_runs = len(server.runs)
    if not refusals.any():
        return Reception(packets.with_columns(refusal=refusals), server.runs, server)

    refused = packets["meter", "payload"].with_row_index("packet").filter(refusals > 0)
    tries = uplinks.join(refused, ["meter", "payload"], maintain_order="left")
    tries = pl.concat([tries, tries.drop_nulls("other").with_columns(payload="other")])
    tries = tries.unique(["packet", "received", "payload"], keep="first", maintain_order=True)
    found, numbers = _receive(server, tries), tries["packet"].to_numpy()
    passed = np.flatnonzero(found == Refusal.NONE)
    passed = passed[np.unique(numbers[passed], return_index=True)[1]]
    refusals[numbers[found == Refusal.TIME]] = Refusal.TIME
    refusals[numbers[passed]] = Refusal.NONE
    later = server.runs[first_runs:]
    later = later[np.isin(later["packet"], passed)]
    later["packet"] = numbers[later["packet"]]
    times = packets["received"].clone().scatter(numbers[passed], tries["received"].gather(passed))
    runs = np.concatenate([server.runs[:first_runs], later])
    return Reception(packets.with_columns(times, refusal=refusals), runs, server)


def _receive(server: Server, rows: pl.DataFrame) -> Longs:
    payloads, meters = Frames.from_series(rows["payload"]), rows["meter"].to_physical()
    return server.receive(payloads, rows["received"].to_numpy(), meters.to_numpy())


def likely_readings(payloads: pl.Series, model: Model) -> Longs:
    """One for each byte of a packet, or what its first run claims if that is more."""
    frames = Frames.from_series(payloads.fill_null(b""))
    ends, sizes = frames.offsets, frames.sizes.clip(1, LARGEST_PACKET)
    packets = Packets(frames.data, ends[:-1], ends[1:], *np.zeros((2, len(frames)), np.int64))
    rows = np.flatnonzero(sizes > 2)
    claimed = glance(codec_of(model).profile, packets, rows, 0)[1]
    sizes[rows] = claimed.clip(sizes[rows], MOST_READINGS)
    return sizes


class Receiver:
    """For a live server: takes uplinks as they arrive, and gives the downlinks to answer with.

    It keeps every reading that it decodes. A new one needs the last 22 days' packets again.

    Example:
        receiver = meterpress.Receiver("model.safetensors")
        receiver.receive("0042", payload, datetime.now(UTC))
        downlink = receiver.acknowledgement("0042")
    """

    def __init__(self, *models: Model | PathLike) -> None:
        if not models:
            raise MeterpressError("a receiver needs each model that is in use")
        self._models = list(map(load_meter_model, models))
        self._servers: dict[str, Server] = {}

    def receive(self, meter: str, payload: bytes, received: datetime | float) -> None:
        """A number is Unix time, and a time with no zone is UTC. A bad packet raises an error."""
        if isinstance(received, datetime):
            received = received.replace(tzinfo=received.tzinfo or UTC).timestamp()
        if meter not in self._servers:
            self._servers[meter] = Server(self._models)
        given = Frames.of([payload]), np.array([int(received)]), np.zeros(1, np.int64)
        if refusal := Refusal(self._servers[meter].receive(*given)[0]):
            raise MeterpressError(f"the packet of meter {meter!r} {REFUSALS[refusal]}")

    def acknowledgement(self, meter: str) -> bytes:
        """It is empty if no reading of that meter has been decoded."""
        server = self._servers.get(meter)
        return server.acknowledgements().get(0, b"") if server else b""
