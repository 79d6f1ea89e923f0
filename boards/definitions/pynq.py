"""The PYNQ-Z1 and Z2: a Zynq-7020, whose own processor is the host."""

from meterpress.boards.board import Board
from meterpress.boards.bus.axi_top import Axi
from meterpress.boards.bus.protocol import AXI_CLOCK_MHZ
from meterpress.boards.toolchains.vivado import AVAILABLE, VIVADO
from meterpress.hls.xilinx import PART

BOARDS = [
    Board(
        name="pynq",
        bus=Axi(),
        toolchain=VIVADO,
        device=(PART,),
        pins={"leds[0]": "R14", "leds[1]": "P14"},
        clock_hz=round(AXI_CLOCK_MHZ * 1e6),
        capacity=(AVAILABLE[VIVADO.logic], AVAILABLE[VIVADO.memory]),
        # With 96 readings that is 120 cycles a sketch.
        cycles=15,
    )
]
