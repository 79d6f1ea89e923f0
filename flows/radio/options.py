"""The options of `transmit`."""

from dataclasses import KW_ONLY, dataclass
from math import inf
from typing import Annotated, Literal

from meterpress.base.options import Help
from meterpress.base.outputs import PathLike
from meterpress.flows.options import Data, ModelFile, Seed
from meterpress.readings.options import ReadOptions

RadioName = Literal["lora-sf7", "lora-sf8", "lora-sf9", "lora-sf10", "lora-sf11", "lora-sf12"]


@dataclass(frozen=True)
class TransmitOptions(ReadOptions):
    data: Data
    model: ModelFile
    output: Annotated[PathLike, Help("the .csv or .parquet file of packets to write", "PACKETS")]
    _: KW_ONLY
    every: Annotated[
        str | None,
        Help("send this often (4h; with --max-bytes, only when a queue is full)", "DURATION"),
    ] = None
    max_bytes: Annotated[int | None, Help("the largest payload (51)", "N", (11, 255))] = None
    max_error: Annotated[
        float, Help("keep every reading within this much, in its own unit; totals stay exact", "E")
    ] = 0.0
    ack_every: Annotated[
        str | None, Help("the server acknowledges this often (never)", "DURATION")
    ] = None
    loss: Annotated[
        float, Help("the share of uplinks and downlinks that are lost", "SHARE", (0, 0.99))
    ] = 0.0
    radio: Annotated[RadioName, Help("the radio, for airtime and energy")] = "lora-sf7"
    cpu: Annotated[Literal["cortex-m0", "cortex-m4"], Help("the processor, for energy")] = (
        "cortex-m0"
    )
    first_register: Annotated[
        float, Help("each register's first value, in the readings' unit", "V", (0, inf))
    ] = 0.0
    queue: Annotated[
        int, Help("words in each channel's queue, which holds 3 fewer readings", "N", (8, 65_535))
    ] = 128
    seed: Seed = 0
