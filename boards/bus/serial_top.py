"""The core behind a UART. docs/boards.md describes the protocol."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetInserter, Signal
from amaranth.lib import crc, wiring
from amaranth.lib.wiring import In, Out, connect

from meterpress.boards.bus import protocol
from meterpress.boards.bus.replies import Replies
from meterpress.boards.bus.uart import Receiver, Transmitter
from meterpress.rtl import core
from meterpress.rtl.streams import moves
from meterpress.rtl.verilog import External


class SerialTop(wiring.Component):
    """A byte with its top bit set is a command, and resets all that went before it.

    So whatever was lost, the next command starts clean. Every reply ends with a CRC of the
    request's data and of the reply, which tells the host when to ask again.
    """

    def __init__(self, divisor: int, classifies: bool, exact: bool) -> None:
        self._divisor, self._classifies, self._exact = divisor, classifies, exact
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.receiver = receiver = Receiver(self._divisor)
        m.submodules.transmitter = transmitter = Transmitter(self._divisor)
        m.d.comb += [receiver.line.eq(self.rx), self.tx.eq(transmitter.line)]
        byte, out = receiver.data, transmitter.byte
        restart = Signal(init=1)
        command = Signal(2)
        arrived = receiver.valid & ~byte[7]
        m.d.sync += restart.eq(receiver.valid & byte[7])
        with m.If(receiver.valid & byte[7]):
            known = byte.matches(protocol.WINDOW, protocol.LOAD, protocol.IDENTIFY)
            m.d.sync += command.eq(Mux(known, byte, 3))

        def commanded(code: int) -> Any:
            return command == code & 3

        dut: Any = External(core.ports(self._exact), core.NAME, reset=restart)
        m.submodules.core = dut
        m.submodules.replies = replies = ResetInserter(restart)(Replies(self._classifies))
        connect(m, dut.frame, replies.frame)
        connect(m, dut.result, replies.result)

        # The core takes a reading or an image byte long before the next byte can arrive.
        gathered = Signal(34, reset_less=True)
        count = Signal(4)
        first = Signal()
        m.d.comb += [
            dut.reading.payload.eq(gathered),
            dut.image.payload.eq(Cat(gathered[:8], first)),
        ]
        whole = Signal()
        m.d.comb += dut.reading.valid.eq(whole & ~gathered[33])
        if self._exact:
            m.d.comb += [dut.mode.payload.eq(gathered), dut.mode.valid.eq(whole & gathered[33])]
            m.d.comb += replies.size.eq(dut.exact_size)
        m.d.sync += [whole.eq(0), dut.image.valid.eq(0)]
        with m.If(dut.image.valid):
            m.d.sync += first.eq(0)
        with m.If(arrived & ~commanded(protocol.IDENTIFY)):
            m.d.sync += [gathered.eq(Cat(byte[:7], gathered)), count.eq(count + 1)]
            with m.If(commanded(protocol.WINDOW) & (count == 4)):
                m.d.sync += [whole.eq(1), count.eq(0)]
            with m.If(commanded(protocol.LOAD) & (count == 1)):
                m.d.sync += [dut.image.valid.eq(1), count.eq(0)]

        m.submodules.crc = checksum = crc.catalog.CRC16_IBM_3740(8).create()
        trailer = Signal(2)
        m.d.comb += [
            checksum.start.eq(restart),
            checksum.valid.eq(arrived | (moves(out) & (trailer == 0))),
            checksum.data.eq(Mux(arrived, byte, out.payload)),
        ]
        identity = Cat(dut.build_id, dut.model_id, dut.loaded)
        ends = Signal()
        with m.If(trailer != 0):
            m.d.comb += out.valid.eq(trailer != 3)
            m.d.comb += out.payload.eq(Mux(trailer[0], checksum.crc[8:], checksum.crc[:8]))
            m.d.comb += ends.eq(1)
        with m.Elif(commanded(protocol.IDENTIFY)):
            m.d.comb += [out.valid.eq(1), out.payload.eq(identity.word_select(count, 8))]
            m.d.comb += ends.eq(count[3])
            with m.If(out.ready):
                m.d.sync += count.eq(count + 1)
        with m.Else():
            m.d.comb += [out.valid.eq(replies.reply.valid), replies.reply.ready.eq(out.ready)]
            m.d.comb += [
                out.payload.eq(replies.reply.payload.data),
                ends.eq(replies.reply.payload.last),
            ]
        with m.If(moves(out) & ends):
            m.d.sync += trailer.eq(trailer + 1)
        with m.If(restart):
            m.d.comb += out.valid.eq(0)
            m.d.sync += [count.eq(0), first.eq(1), trailer.eq(0)]
        return m
