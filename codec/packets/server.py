"""The server's side: packets in any order and under any of its models, and what to acknowledge."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from meterpress.base.arrays import Longs
from meterpress.base.errors import MeterpressError
from meterpress.base.kernels import kernel
from meterpress.base.parallel import in_shares
from meterpress.codec.exact.energy import Counts
from meterpress.codec.frames import Frames
from meterpress.codec.packets.acknowledgements import acknowledgement, era_of
from meterpress.codec.packets.blob import codec_of
from meterpress.codec.packets.check import CHECK_BYTES, check_alone, digest_of
from meterpress.codec.packets.decoder import Packets, Refusal, decode_rows, glance
from meterpress.codec.packets.encoder import Acknowledged
from meterpress.codec.packets.held import Held, Holdings, gather
from meterpress.codec.packets.layout import LARGEST_PACKET, MOST_CHANNELS
from meterpress.quant.model import Model

# So many of a meter's packets with context are tried at once.
_WAVE = 8
# Where runs of several histories end at one slot, so many are tried as a context.
_MOST_RIVALS = 3
# A packet that is this many cycles from where it is placed is still told from a damaged one.
_OTHER_CYCLES = (-1, -2, -3, 1)
# For sharing out the work: a packet's byte takes as long as so many of a frame's readings.
_READINGS_A_BYTE = 4
_NAMED = ["meter", "channel", "model", "start", "length", "end_register"]


class Server:
    """Decodes packets, and keeps their runs as context for later ones.

    `runs` is an array of `HELD`, in no order, and `counts` has their readings. A run's `packet` is
    its row in the call that gave it, and its `model` is a place in `models`.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        self.models, self._holdings = list(models), Holdings()
        self._codecs = list(map(codec_of, models))
        identities = {each.profile.identity for each in self._codecs}
        if len({check_alone(n, np.empty(0, np.uint8), 0) for n in identities}) < len(identities):
            raise MeterpressError(
                "two of the models give packets the same check, so these cannot be told apart; "
                "train one again with another --seed"
            )

    @property
    def runs(self) -> Held:
        return self._holdings.runs

    @property
    def counts(self) -> Counts:
        return self._holdings.counts

    def receive(self, payloads: Frames, received: Longs, meters: Longs) -> Longs:
        """Each packet's `Refusal`. `received` is in seconds since 1970; `meters` are numbers."""
        ends = payloads.offsets
        packets = Packets(
            payloads.data, ends[:-1], ends[1:], *np.array([received, meters], np.int64)
        )
        sized = (payloads.sizes > CHECK_BYTES) & (payloads.sizes <= LARGEST_PACKET)
        refusals = np.where(sized, Refusal.CHECK.value, Refusal.SIZE.value)

        # The check alone shows which model decodes a packet that has no context.
        for model, codec in enumerate(self._codecs):
            rows = np.flatnonzero(refusals >= Refusal.CHECK)
            _, lengths, passes = glance(codec.profile, packets, rows, 0)
            order = np.argsort(lengths, kind="stable")
            self._try(model, packets, rows[order[passes[order] > 0]], refusals, 0)
        self._try_all(packets, np.flatnonzero(refusals >= Refusal.CHECK), refusals)
        while self._sweep(packets, refusals):
            pass

        rows = np.flatnonzero(refusals >= Refusal.CHECK)
        for codec in self._codecs if len(rows) else ():
            for cycles in _OTHER_CYCLES:
                refusals[rows[glance(codec.profile, packets, rows, cycles)[2] > 0]] = Refusal.TIME
        return refusals

    def _sweep(self, packets: Packets, refusals: Longs) -> bool:
        """Tries those that lack context, in the order sent. Returns whether to do so again."""
        rows = np.flatnonzero(refusals == Refusal.CONTEXT)
        if not len(rows):
            return False
        starts = glance(self._codecs[0].profile, packets, rows, 0)[0]
        rows = rows[np.lexsort((packets.received[rows], starts, packets.meters[rows]))]
        heads = np.flatnonzero(np.diff(packets.meters[rows], prepend=-1))
        ends = np.append(heads[1:], len(rows))
        while len(wave := _next_wave(rows, heads, ends, refusals)):
            self._try_all(packets, wave, refusals)
        return bool(0 < np.count_nonzero(refusals[rows]) < len(rows))

    def _try_all(self, packets: Packets, rows: Longs, refusals: Longs) -> None:
        """Under each model, and with each context that they may mean."""
        if not len(rows):
            return
        self._holdings.index()
        for rivals in range(_MOST_RIVALS if self._holdings.has_rivals else 1):
            for model in range(len(self._codecs)):
                self._try(model, packets, rows[refusals[rows] > 0], refusals, rivals)
            rows = rows[refusals[rows] == Refusal.CONTEXT]

    def _try(self, model: int, packets: Packets, rows: Longs, refusals: Longs, rivals: int) -> None:
        if not len(rows):
            return
        codec, store = self._codecs[model], self._holdings.store
        work = _READINGS_A_BYTE * (packets.ends[rows] - packets.starts[rows])
        shares = in_shares(lambda n: decode_rows(*codec, packets, rows[n], store, rivals), work)
        found, runs, counts = map(np.concatenate, zip(*chain(*shares), strict=True))
        refusals[rows] = np.where(found > 0, np.maximum(refusals[rows], found), 0)
        runs["model"] = model
        self._holdings.add(runs, counts)

    def acknowledgements(self) -> dict[int, bytes]:
        """For each meter, the downlink that names each channel's latest readings with no gap."""
        self._holdings.index()
        numbers, downlinks = np.flatnonzero(self.runs["length"]), dict[int, bytes]()
        series = self.runs["meter"][numbers] * MOST_CHANNELS + self.runs["channel"][numbers]
        starts = self.runs["start"][numbers]
        order = np.argsort((series << 32) + starts, kind="stable")
        for own in (
            np.split(order, np.flatnonzero(np.diff(series[order])) + 1) if len(order) else ()
        ):
            latest = int(numbers[own[-1]])
            meter, channel, model, start, length, base = self.runs[_NAMED][latest].tolist()
            profile, end = self._codecs[model].profile, start + length
            earliest = starts[own][era_of(profile, starts[own]) == era_of(profile, start)][0]
            counts = np.empty(min(profile.depth, end - earliest), np.int64)
            span = gather(self._holdings.store, latest, counts)
            held = Acknowledged(end, span, base, digest_of(channel, end, base, counts[-span:]))
            downlinks[meter] = downlinks.get(meter, b"") + acknowledgement(channel, held)
        return downlinks


@kernel
def _next_wave(rows: Longs, heads: Longs, ends: Longs, refusals: Longs) -> Longs:
    """Each meter's first few `rows` that are left. The very first will not be tried again."""
    wave, size = np.empty(_WAVE * len(heads), np.int64), 0
    for meter in range(len(heads)):
        while heads[meter] < ends[meter] and not refusals[rows[heads[meter]]]:
            heads[meter] += 1
        for row in rows[heads[meter] : min(heads[meter] + _WAVE, ends[meter])]:
            if refusals[row]:
                wave[size], size = row, size + 1
        heads[meter] += 1
    return wave[:size]
