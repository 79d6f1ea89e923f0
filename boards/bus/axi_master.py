"""An AXI3 master that reads one range of memory and writes another, a block in each burst."""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.boards.bus.protocol import BEAT_BYTES, BLOCK_BYTES
from meterpress.rtl.queues import Queue
from meterpress.rtl.streams import moves, no_reset, register, stream_of

BEAT_BITS = 8 * BEAT_BYTES
BLOCK_BEATS = BLOCK_BYTES // BEAT_BYTES
OFFSET_BITS = BLOCK_BYTES.bit_length() - 1
READ_BEATS = stream_of(data=BEAT_BITS, last=1)
WRITE_BEATS = stream.Signature(BEAT_BITS)

_ID_BITS = 6
_INCREMENTING = 1
_MOST_BURSTS = 16
READ_DEPTH = _MOST_BURSTS * BLOCK_BEATS
WRITE_DEPTH = 2 * BLOCK_BEATS

_REQUEST = {"id": _ID_BITS, "addr": 32, "len": 4, "size": 3, "burst": 2, "valid": 1}
# The signals of the Zynq's high-performance port that a master needs, as the master sees them.
MEMORY = wiring.Signature(
    {
        **{f"{way}{name}": Out(bits) for way in ("aw", "ar") for name, bits in _REQUEST.items()},
        **{"awready": In(1), "arready": In(1)},
        **{"wid": Out(_ID_BITS), "wdata": Out(BEAT_BITS), "wstrb": Out(BEAT_BYTES)},
        **{"wlast": Out(1), "wvalid": Out(1), "wready": In(1)},
        **{"bid": In(_ID_BITS), "bresp": In(2), "bvalid": In(1), "bready": Out(1)},
        **{"rid": In(_ID_BITS), "rdata": In(BEAT_BITS), "rresp": In(2), "rlast": In(1)},
        **{"rvalid": In(1), "rready": Out(1)},
    }
)
# A range of blocks. `set_start` and `set_end` take `address`; `has_room` follows in 2 cycles.
RANGE = wiring.Signature(
    {"address": Out(32), "set_start": Out(1), "set_end": Out(1), "has_room": In(1)}
)


class Bursts(wiring.Component):
    """Requests a range's blocks in order on the channel `way`, "ar" or "aw", while `wanted` holds.

    `issuing` marks the cycle from which a burst must be completed, and `finished` ends the oldest.
    All bursts have ID 0, so they complete in order. A request takes 3 cycles.
    """

    def __init__(self, bus: Any, way: str) -> None:
        self._channel = {name: getattr(bus, way + name) for name in (*_REQUEST, "ready")}
        flags = {"wanted": In(1), "finished": In(1), "issuing": Out(1), "quiet": Out(1)}
        super().__init__({"range": In(RANGE), **flags})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        channel, given = self._channel, self.range.address[OFFSET_BITS:]
        block, end = no_reset("block", len(given)), no_reset("end", len(given))
        unfinished = Signal(range(_MOST_BURSTS + 1))
        accepted = channel["valid"] & channel["ready"]
        # For a cycle after a request, `has_room` is still that of the block before.
        waits = channel["valid"] | register(m, accepted, "settling") | unfinished[-1]
        m.d.comb += [
            channel["addr"].eq(Cat(Const(0, OFFSET_BITS), block)),
            channel["len"].eq(BLOCK_BEATS - 1),
            channel["size"].eq(BEAT_BYTES.bit_length() - 1),
            channel["burst"].eq(_INCREMENTING),
            self.range.has_room.eq(register(m, block < end, "has_room")),
            self.issuing.eq(self.wanted & self.range.has_room & ~waits),
            self.quiet.eq(unfinished == 0),
        ]
        with m.If(self.issuing):
            m.d.sync += channel["valid"].eq(1)
        with m.If(accepted):
            m.d.sync += [channel["valid"].eq(0), block.eq(block + 1)]
        with m.If(self.range.set_start):
            m.d.sync += block.eq(given)
        with m.If(self.range.set_end):
            m.d.sync += end.eq(given)
        count_up_and_down(m, unfinished, self.issuing, self.finished)
        return m


def count_up_and_down(m: Module, counter: Signal, up: Any, down: Any) -> None:
    with m.If(up != down):
        m.d.sync += counter.eq(counter + Cat(1, down).as_signed())


class Reader(wiring.Component):
    """Gives a range's blocks as beats, up to one a cycle, and never stalls the bus.

    It requests only what its queue has room for. While `enabled` is low it requests nothing and
    discards what still arrives. `quiet` says that no beat is on its way or in the queue.
    """

    def __init__(self, bus: Any) -> None:
        self._bus = bus
        flags = {"enabled": In(1), "failed": Out(1), "quiet": Out(1)}
        super().__init__({"range": In(RANGE), "beats": Out(READ_BEATS), **flags})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus = self._bus
        m.submodules.bursts = bursts = Bursts(bus, "ar")
        m.submodules.queue = queue = Queue(BEAT_BITS, READ_DEPTH)
        connect(m, flipped(self.range), bursts.range)
        given = Signal(range(BLOCK_BEATS))
        with m.If(moves(queue.outputs)):
            m.d.sync += given.eq(given + 1)
        block_left = moves(queue.outputs) & given.all()
        m.d.comb += [
            bursts.wanted.eq(self.enabled),
            bursts.finished.eq(register(m, block_left, "block_left")),
            bus.rready.eq(1),
            queue.inputs.valid.eq(bus.rvalid),
            queue.inputs.payload.eq(bus.rdata),
            self.beats.valid.eq(queue.outputs.valid),
            self.beats.payload.eq(Cat(queue.outputs.payload, given.all())),
            queue.outputs.ready.eq(self.beats.ready | ~self.enabled),
            self.failed.eq(bus.rvalid & _is_error(bus.rresp)),
            self.quiet.eq(bursts.quiet),
        ]
        return m


class Writer(wiring.Component):
    """Writes beats to a range's blocks, up to 16 in 17 cycles. Reset it only while it is `quiet`.

    A burst starts only when all its beats are queued, so it completes whatever happens upstream,
    and none starts while `enabled` is low. `partial` says that the last block lacks beats,
    `waiting` that a whole one has not started, and `quiet` that every burst has its response.
    """

    def __init__(self, bus: Any) -> None:
        self._bus = bus
        flags = dict.fromkeys(("partial", "waiting", "failed", "quiet"), Out(1))
        super().__init__({"range": In(RANGE), "beats": In(WRITE_BEATS), "enabled": In(1), **flags})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus = self._bus
        m.submodules.bursts = bursts = Bursts(bus, "aw")
        m.submodules.queue = queue = Queue(BEAT_BITS, WRITE_DEPTH)
        connect(m, flipped(self.range), bursts.range)
        connect(m, flipped(self.beats), queue.inputs)

        queued = Signal(range(BLOCK_BEATS))
        sent = Signal(range(BLOCK_BEATS))
        whole_blocks, sending = Signal(range(WRITE_DEPTH // BLOCK_BEATS + 1)), Signal()
        m.d.comb += [
            self.partial.eq(queued != 0),
            self.waiting.eq(whole_blocks != 0),
            self.failed.eq(bus.bvalid & _is_error(bus.bresp)),
            self.quiet.eq(bursts.quiet),
            bursts.wanted.eq(self.enabled & self.waiting & ~sending),
            bursts.finished.eq(bus.bvalid),
            bus.bready.eq(1),
            bus.wvalid.eq(sending),
            bus.wdata.eq(queue.outputs.payload),
            bus.wstrb.eq(-1),
            bus.wlast.eq(sent.all()),
            queue.outputs.ready.eq(sending & bus.wready),
        ]
        with m.If(moves(self.beats)):
            m.d.sync += queued.eq(queued + 1)
        count_up_and_down(m, whole_blocks, moves(self.beats) & queued.all(), bursts.issuing)
        with m.If(bursts.issuing):
            m.d.sync += sending.eq(1)
        with m.If(sending & bus.wready):
            m.d.sync += [sent.eq(sent + 1), sending.eq(~bus.wlast)]
        return m


def _is_error(response: Signal) -> Any:
    """SLVERR and DECERR both have this bit."""
    return response[1]
