"""An AXI3 slave that turns bursts into single register accesses, and always answers."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.boards.bus.protocol import AXI_SPAN
from meterpress.rtl.streams import no_reset

ID_BITS = 12
OFFSET_BITS = AXI_SPAN.bit_length() - 1
_FIXED_BURST = 0

_ADDRESS = {"id": ID_BITS, "addr": 32, "len": 4, "size": 3, "burst": 2, "valid": 1}
# The signals of the Zynq's general-purpose port that a slave needs, as the slave sees them.
BUS = wiring.Signature(
    {
        **{f"{way}{name}": In(bits) for way in ("aw", "ar") for name, bits in _ADDRESS.items()},
        **{"awready": Out(1), "arready": Out(1)},
        **{"wdata": In(32), "wstrb": In(4), "wlast": In(1), "wvalid": In(1), "wready": Out(1)},
        **{"bid": Out(ID_BITS), "bresp": Out(2), "bvalid": Out(1), "bready": In(1)},
        **{"rid": Out(ID_BITS), "rdata": Out(32), "rresp": Out(2), "rlast": Out(1)},
        **{"rvalid": Out(1), "rready": In(1)},
    }
)


class AxiSlave(wiring.Component):
    """The registers cannot stall an access: `read_data` is sampled on the cycle of `reading`.

    A read beat comes 2 cycles after the request or the beat before, and a write's response 1 cycle
    after its last beat. Every response is OKAY, since an error would be a fault in the processor.
    Only whole words are written. It has no reset, so that it answers during one.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "bus": Out(BUS),
                "writing": Out(1),
                "write_offset": Out(OFFSET_BITS),
                "write_data": Out(32),
                "reading": Out(1),
                "read_offset": Out(OFFSET_BITS),
                "read_data": In(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus = self.bus

        def request(channel: str, accepted: Any) -> tuple[Signal, Signal, Any]:
            """A request's ID and offset, and the statement that moves on to its next beat."""
            ident, offset = (
                no_reset(f"{channel}_id", ID_BITS),
                no_reset(f"{channel}_offset", OFFSET_BITS),
            )
            stride = no_reset(f"{channel}_stride", 3)
            with m.If(accepted):
                moving = getattr(bus, f"{channel}burst") != _FIXED_BURST
                m.d.sync += ident.eq(getattr(bus, f"{channel}id"))
                m.d.sync += offset.eq(getattr(bus, f"{channel}addr"))
                m.d.sync += stride.eq(moving << getattr(bus, f"{channel}size")[:2])
            return ident, offset, offset.eq(offset + stride)

        taking, responding = no_reset("taking"), no_reset("responding")
        write_id, write_offset, next_write = request("aw", bus.awvalid & bus.awready)
        m.d.comb += [
            bus.awready.eq(~taking & ~responding),
            bus.wready.eq(taking),
            bus.bvalid.eq(responding),
            bus.bid.eq(write_id),
            self.writing.eq(bus.wvalid & taking & bus.wstrb.all()),
            self.write_offset.eq(write_offset),
            self.write_data.eq(bus.wdata),
        ]
        with m.If(bus.awvalid & bus.awready):
            m.d.sync += taking.eq(1)
        with m.Elif(bus.wvalid & taking):
            m.d.sync += [next_write, taking.eq(~bus.wlast), responding.eq(bus.wlast)]
        with m.Elif(bus.bready):
            m.d.sync += responding.eq(0)

        fetching, giving = no_reset("fetching"), no_reset("giving")
        beats, word = no_reset("beats", 4), no_reset("word", 32)
        read_id, read_offset, next_read = request("ar", bus.arvalid & bus.arready)
        m.d.comb += [
            bus.arready.eq(~fetching & ~giving),
            bus.rvalid.eq(giving),
            bus.rid.eq(read_id),
            bus.rdata.eq(word),
            bus.rlast.eq(beats == 0),
            self.reading.eq(fetching),
            self.read_offset.eq(read_offset),
        ]
        with m.If(bus.arvalid & bus.arready):
            m.d.sync += [fetching.eq(1), beats.eq(bus.arlen)]
        with m.Elif(fetching):
            m.d.sync += [fetching.eq(0), giving.eq(1), word.eq(self.read_data), next_read]
        with m.Elif(giving & bus.rready):
            m.d.sync += [giving.eq(0), fetching.eq(~bus.rlast), beats.eq(beats - 1)]
        return m
