"""A board: an FPGA, the bus to its host, and the toolchain that makes its bitstream."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary
from meterpress.quant.model import Model
from meterpress.rtl.contents import DEFAULT_LANES, Options
from meterpress.rtl.design import write_design
from meterpress.rtl.layout import core_outline
from meterpress.rtl.ports import Outline

TOP = "meterpress_top"


class DoesNotFit(MeterpressError):
    """A design is too large or too slow for its board."""


def slower(options: Options) -> str:
    """The change of options that saves logic at the cost of speed."""
    if options.cycles:
        return f"more --cycles than {options.cycles}"
    return f"fewer --lanes than {options.lanes}"


class Bus(ABC):
    """The link between the core and the host. `fifos` has the depth and width of its memories."""

    baud = 0
    fifos: tuple[tuple[int, int], ...] = ()

    @abstractmethod
    def write_bridge(self, board: Board, core: Outline, folder: Path) -> None:
        """Write the Verilog that puts the core on the bus."""


@dataclass(frozen=True)
class Toolchain(ABC):
    """`logic` and `memory` name those resources, and `pin` constrains a port to a site."""

    bitstream: str
    constraints: str
    pin: Callable[[str, str], str]
    logic: str
    memory: str
    takes_hls: ClassVar[bool] = False
    takes_dsps: ClassVar[bool] = False

    @abstractmethod
    def build(self, board: Board, options: Options, hls: Sequence[str], folder: Path) -> Summary:
        """Build the sources in a scratch folder. `hls` names the networks that hls4ml made."""

    def finish(self, report: Summary, hls: Sequence[str], folder: Path) -> Summary:
        """Run any tools that work in the output folder, and return the updated report."""
        return report


@dataclass(frozen=True)
class Board:
    """`device` has the toolchain's arguments for the part, and `pins` the top level's sites."""

    name: str
    bus: Bus
    toolchain: Toolchain
    device: tuple[str, ...]
    pins: dict[str, str]
    clock_hz: int
    capacity: tuple[int, int]
    """Its logic cells and its block RAMs."""
    program: str = ""
    """The command that programs it, unless the driver does."""
    program_flash: str = ""
    """The command that writes its flash, if `program` lasts only until the power is off."""
    held_high: tuple[str, ...] = ()
    """The pins that the design must drive high, though it has no use for them."""
    pack_options: tuple[str, ...] = ()
    lanes: int = DEFAULT_LANES
    cycles: int | None = None
    """For a board that is built to be fast, the budget of an exact reading, in place of `lanes`."""

    def write_sources(
        self, model: Model, options: Options, folder: Path, hls: bool = False
    ) -> None:
        """Write the core, the bus bridge and the pin constraints."""
        write_design(model, options, folder, hls)
        self.bus.write_bridge(self, core_outline(model, options), folder)
        pins = (self.toolchain.pin(name, site) for name, site in self.pins.items())
        (folder / self.toolchain.constraints).write_text("\n".join(pins) + "\n")
