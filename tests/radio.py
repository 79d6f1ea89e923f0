"""A meter's registers into packets, and those into a server."""

import numpy as np
from support import exact_only_model

from meterpress import Frames, Pushed
from meterpress.codec.packets.server import Server

MODEL, INTERVAL, START = exact_only_model(), 900, 1_900_003


def household(length, seed=0):
    return np.random.default_rng(seed).lognormal(5, 0.8, length).astype(np.int64)


def pushed(meter, channel, gains, first=0):
    """Returns the register's values."""
    values = np.cumsum([first, *gains]) % meter.queues[channel].channel.register_size
    for slot, value in enumerate(values, START):
        assert meter.push(channel, slot * INTERVAL, value) == Pushed.STORED
    return values


def drained(meter, max_bytes):
    packets = list(iter(lambda: meter.packet(max_bytes), b""))
    assert not meter.waiting
    return packets


def receive(server, packets, time=(START + 1000) * INTERVAL):
    """All are of one meter."""
    return server.receive(Frames.of(packets), np.full(len(packets), time), np.zeros(len(packets)))


def heard(packets, models=(MODEL,)):
    server = Server(models)
    assert not receive(server, packets).any()
    return server


def readings_of(server, run):
    return server.counts[run["first"] :][: run["length"]]
