"""Many meters in lock-step, so that the predictor works on a packet of each at once."""

from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from meterpress.codec.exact.prediction import BLOCK
from meterpress.codec.frames import Frames
from meterpress.codec.packets.encoder import Odds, predicted_odds
from meterpress.codec.packets.held import HELD
from meterpress.codec.packets.layout import REGISTER_MASK
from meterpress.codec.packets.meter import packets_of
from meterpress.codec.packets.server import Server
from meterpress.flows.radio.link import LinkedMeter, Played
from meterpress.flows.radio.policy import Policy
from meterpress.flows.radio.recordings import Recording
from meterpress.quant.model import Model

_TOLD = ["meter", "channel", "start", "length", "register", "end_register"]


class _DecodingServer(Server):
    def read(self, meters: dict[int, LinkedMeter]) -> None:
        """Takes each meter's packets that it has not yet read."""
        rows = [
            (meter.played.payloads[at], meter.played.times[at], number)
            for number, meter in meters.items()
            for at in range(-len(meter.unread), 0)
        ]
        payloads, times, numbers = zip(*rows, strict=True)
        refusals = self.receive(Frames.of(payloads), np.array(times), np.array(numbers))
        assert not refusals.any(), "the server refused a packet that arrived whole"


class _ToldServer(_DecodingServer):
    """For another coder's packets, which it cannot decode. It is told their runs instead."""

    def read(self, meters: dict[int, LinkedMeter]) -> None:
        rows, counts = [], []
        for number, meter in meters.items():
            for offer, readings in (run for packet in meter.unread for run in packet):
                registers = offer.register, offer.register + sum(readings) & REGISTER_MASK
                rows.append((number, offer.channel, offer.start, len(readings), *registers))
                counts += readings
        runs = np.zeros(len(rows), HELD)
        runs[_TOLD], runs["rival"], runs["before"] = rows, -1, -1
        self._holdings.add(runs, np.array(counts, np.int32))


def play(
    model: Model, recordings: Sequence[Recording], policy: Policy, odds: Odds = predicted_odds
) -> Iterator[Played]:
    """Each recording, once its meter has sent everything."""
    for block in batched(recordings, BLOCK, strict=False):
        meters = [LinkedMeter(model, each, policy) for each in block]
        server = (_DecodingServer if odds is predicted_odds else _ToldServer)([model])
        playing = dict(enumerate(meters))
        while playing := _until_answered(playing, policy.max_bytes, odds):
            server.read(playing)
            downlinks = server.acknowledgements()
            for number, meter in playing.items():
                meter.unread.clear()
                meter.hear(downlinks.get(number, b""))
        yield from (each.played for each in meters)


def _until_answered(
    meters: dict[int, LinkedMeter], max_bytes: int, odds: Odds
) -> dict[int, LinkedMeter]:
    """Each meter keeps its own time. Returns those that stopped for the server's answer."""
    sending, answered = list(meters.values()), set()
    while sending := [each for each in sending if each not in answered and each.advance()]:
        for meter, payload in zip(sending, packets_of(sending, max_bytes, odds), strict=True):
            meter.send(payload)
            if meter.is_answered:
                answered.add(meter)
    return {number: meter for number, meter in meters.items() if meter in answered}
