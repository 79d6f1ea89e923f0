"""The core behind FIFOs and the registers of `protocol.REGISTERS`."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, ResetInserter, Signal
from amaranth.lib import fifo, wiring
from amaranth.lib.wiring import Out, connect, flipped

from meterpress.boards.bus.axi import BUS, AxiSlave
from meterpress.boards.bus.protocol import FIFO_DEPTH, REGISTERS
from meterpress.boards.bus.replies import Replies
from meterpress.rtl import core
from meterpress.rtl.streams import moves
from meterpress.rtl.verilog import External

NAME = "meterpress_axi"


class AxiTop(wiring.Component):
    """`leds` shows that a model is loaded, and toggles with each reply."""

    def __init__(self, classifies: bool, exact: bool) -> None:
        self._classifies, self._exact = classifies, exact
        super().__init__({"axi": Out(BUS), "leds": Out(2)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.slave = slave = AxiSlave()
        connect(m, flipped(self.axi), slave.bus)

        def written(name: str) -> Any:
            return slave.writing & (slave.write_offset == REGISTERS[name].offset)

        clear = written("RESET")
        cleared = ResetInserter(clear)
        dut: Any = External(core.ports(self._exact), core.NAME, reset=clear)
        m.submodules.core = dut
        m.submodules.replies = replies = cleared(Replies(self._classifies))
        m.submodules.inputs = inputs = cleared(fifo.SyncFIFOBuffered(width=35, depth=FIFO_DEPTH))
        m.submodules.outputs = outputs = cleared(fifo.SyncFIFOBuffered(width=9, depth=FIFO_DEPTH))
        connect(m, dut.frame, replies.frame)
        connect(m, dut.result, replies.result)

        is_image, is_mode = inputs.r_data[33], inputs.r_data[34]
        kinds = Cat(map(written, ("MISSING", "IMAGE", "MODE")))
        # A core without exact frames drops a mode.
        mode_moves = inputs.r_rdy & is_mode
        if self._exact:
            m.d.comb += [dut.mode.payload.eq(inputs.r_data), dut.mode.valid.eq(mode_moves)]
            m.d.comb += replies.size.eq(dut.exact_size)
            mode_moves = moves(dut.mode)
        m.d.comb += [
            inputs.w_data.eq(Cat(slave.write_data, kinds)),
            inputs.w_en.eq(written("READING") | kinds.any()),
            dut.reading.payload.eq(inputs.r_data),
            dut.reading.valid.eq(inputs.r_rdy & ~is_image & ~is_mode),
            dut.image.payload.eq(inputs.r_data),
            dut.image.valid.eq(inputs.r_rdy & is_image),
            inputs.r_en.eq(moves(dut.reading) | moves(dut.image) | mode_moves),
            outputs.w_data.eq(replies.reply.payload),
            outputs.w_en.eq(replies.reply.valid),
            replies.reply.ready.eq(outputs.w_rdy),
            outputs.r_en.eq(slave.reading & (slave.read_offset == REGISTERS["REPLY"].offset)),
        ]

        counted = {
            "READINGS": moves(dut.reading),
            "FRAMES": moves(replies.reply) & replies.reply.payload.last,
            "DROPPED": inputs.w_en & ~inputs.w_rdy,
        }
        values: dict[str, Any] = {
            "BUILD": dut.build_id,
            "MODEL": dut.model_id,
            "STATUS": Cat(dut.loaded, inputs.level == 0, Const(0, 14), FIFO_DEPTH - inputs.level),
            "REPLY": Mux(outputs.r_rdy, Cat(outputs.r_data, 1), 0),
        }
        for name, event in counted.items():
            values[name] = counter = Signal(32, name=name.lower())
            with m.If(clear):
                m.d.sync += counter.eq(0)
            with m.Elif(event):
                m.d.sync += counter.eq(counter + 1)
        with m.Switch(slave.read_offset):
            for name, register in REGISTERS.items():
                if register.access == "read":
                    with m.Case(register.offset):
                        m.d.comb += slave.read_data.eq(values[name])
        m.d.comb += self.leds.eq(Cat(dut.loaded, values["FRAMES"][0]))
        return m
