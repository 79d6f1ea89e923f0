"""The options of `generate`, `verify`, `bitstream` and `weights`."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from meterpress.base.errors import MeterpressError
from meterpress.base.options import Help, Options
from meterpress.base.outputs import PathLike
from meterpress.flows.options import Folder, ModelFile
from meterpress.readings.options import ReadOptions

if TYPE_CHECKING:
    from meterpress.quant.storage import AnyModel
    from meterpress.readings.formats.files import Source
    from meterpress.readings.windows import Windows

Target = Literal["rtl", "c", "js", "hls4ml", "qkeras", "finn", "qonnx", "brevitas"]
Board = Annotated[str, Help("pynq, icebreaker, ulx3s or tangnano9k", "BOARD")]


@dataclass(frozen=True, kw_only=True)
class Design(Options):
    """the design"""

    lanes: Annotated[int | None, Help("rtl: multipliers that work at once (4)", "N")] = None
    rom: Annotated[bool, Help("rtl: fix the weights, for the smallest design")] = False
    sketch_only: Annotated[bool, Help("rtl: leave the exact encoder out")] = False
    exact_only: Annotated[bool, Help("rtl: leave the sketch and the classifier out")] = False
    dsps: Annotated[bool, Help("rtl, with --cycles: multiply in DSP blocks, not in LUTs")] = False
    reuse: Annotated[
        int | None, Help("hls4ml: products that share a multiplier (a layer's inputs)", "N")
    ] = None
    also: Annotated[
        "AnyModel | PathLike | None", Help("js: a second model that the script decodes", "MODEL")
    ] = None
    cycles: Annotated[
        int | None,
        Help(
            "rtl: the budget in clock cycles for a sketch or, without one, for an exact reading; "
            "finn: for a frame (1000)",
            "N",
            (1, float("inf")),
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lanes is not None and self.cycles is not None:
            raise MeterpressError("--lanes and --cycles each set the speed; give one of them")


@dataclass(frozen=True, kw_only=True)
class NamedDesign(Design):
    """the design's names"""

    prefix: Annotated[
        str | None,
        Help("rtl, c: starts the names of modules, symbols and files (meterpress)", "NAME"),
    ] = None


@dataclass(frozen=True)
class GenerateOptions(NamedDesign):
    model: ModelFile
    output: Folder
    _: KW_ONLY
    target: Annotated[Target, Help("what to write")] = "rtl"


@dataclass(frozen=True)
class VerifyOptions(Design, ReadOptions):
    model: ModelFile
    _: KW_ONLY
    target: Annotated[Target, Help("what to check")] = "rtl"
    design: Annotated[PathLike | None, Help("check a folder from generate or bitstream", "DIR")] = (
        None
    )
    data: Annotated[
        "Source | Windows | None", Help("readings to run beside the built-in hard cases", "DATA")
    ] = None
    simulator: Annotated[
        str | None,
        Help(
            "rtl: cxxrtl, verilator or icarus; c: native, cortex-m4 or cortex-m0 (all); "
            "js: quickjs or node",
            "NAME",
        ),
    ] = None
    exact_frames: Annotated[
        int | None, Help("how many to compare (a few seconds' worth)", "N", (0, float("inf")))
    ] = None
    waveform: Annotated[
        PathLike | None, Help("rtl: write the signals of a frame that differs here", "VCD")
    ] = None


@dataclass(frozen=True)
class BitstreamOptions(Design):
    model: ModelFile
    output: Folder
    _: KW_ONLY
    board: Board
    backend: Annotated[Literal["rtl", "hls4ml"], Help("hls4ml is for the pynq")] = "rtl"


@dataclass(frozen=True)
class WeightsOptions(Options):
    model: Annotated["AnyModel | PathLike", Help("a model from train --like", "MODEL")]
    output: Annotated[
        PathLike, Help("the image: .bin, .hex for $readmemh, or .npz for a board's driver", "FILE")
    ]
    _: KW_ONLY
    design: Annotated[PathLike, Help("a folder from generate or bitstream", "DIR")]
