"""The options of `train`. Where one is None, `settings.py` has the default of each kind."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from meterpress.base.options import Help, Options
from meterpress.base.outputs import PathLike
from meterpress.flows.options import Data, Labels, Resolution, Seed, Window
from meterpress.readings.options import ReadOptions

if TYPE_CHECKING:
    from meterpress.quant.model import Model

STEPS = (10, 10**6)
Framework = Literal["brevitas", "qkeras"]


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """the model and its training"""

    predictor: Annotated[
        Literal["small", "large"] | None,
        Help("for exact frames: small for meters, large for servers and large FPGAs (small)"),
    ] = None
    sketch_bytes: Annotated[int | None, Help("a sketch's size (16; fs-ae: 58)", "N")] = None
    max_error: Annotated[
        float | None, Help("the bound that frames will mostly have (0)", "E", (0, float("inf")))
    ] = None
    tag: Annotated[
        int | None, Help("names the model in each frame (from its hash)", "N", (0, 63))
    ] = None
    seed: Seed = 0
    steps: Annotated[int | None, Help("training steps (3000; bigru: 1600)", "N", STEPS)] = None
    holdout: Annotated[
        float | None, Help("meters kept back for scoring (0.1; bigru: 0.2)", "SHARE", (0, 0.5))
    ] = None
    recipe: Annotated[Literal["default", "paper"] | None, Help("paper: as published")] = None
    qat: Annotated[Framework | None, Help("where quantized layers train (brevitas)")] = None
    hidden: Annotated[
        tuple[int, ...] | None, Help("the sizes of the encoder's hidden layers (none)", "N,N")
    ] = None
    activation: Annotated[
        Literal["relu", "prelu", "sigmoid"] | None, Help("of hidden layers (relu)")
    ] = None
    weight_bits: Annotated[int | None, Help("of the encoder (5)", "N", (2, 8))] = None
    activation_bits: Annotated[int | None, Help("of hidden layers (8)", "N", (2, 8))] = None
    latent_bits: Annotated[int | None, Help("of each latent (from the data)", "N", (1, 8))] = None
    sections: Annotated[
        int | None, Help("fs-ae: how many auto-encoders (4; paper: 2)", "N", (1, 9))
    ] = None
    variant: Annotated[
        Literal["segments", "vanilla", "sparse", "variational", "convolutional"] | None,
        Help("fs-ae: the kind of auto-encoder (segments)"),
    ] = None
    smooth: Annotated[
        int | None, Help("fs-ae: train on moving averages of N readings (1)", "N", (1, 64))
    ] = None
    cell: Annotated[
        Literal["bigru", "gru", "bilstm", "lstm", "rnn"] | None,
        Help("bigru: the recurrent layer (bigru)"),
    ] = None
    fill: Annotated[
        Literal["default", "latc", "linear", "zeros"] | None,
        Help("bigru: how gaps are filled; only latc looks at other meters"),
    ] = None
    balance: Annotated[
        Literal["borderline", "smote", "adasyn", "none"] | None,
        Help("bigru: how rare classes are oversampled (borderline)"),
    ] = None
    device: Annotated[str | None, Help("bigru: where to train, as cuda (cpu)", "NAME")] = None


@dataclass(frozen=True)
class TrainOptions(Training, Labels, ReadOptions):
    data: Data
    output: Annotated[PathLike | None, Help("the model file to write", "MODEL")] = None
    _: KW_ONLY
    kind: Annotated[
        Literal["sae", "fs-ae", "bigru"],
        Help("fs-ae is for readings seconds apart; bigru is a classifier for the host"),
    ] = "sae"
    exact_only: Annotated[bool, Help("train for exact and bounded frames alone")] = False
    window: Window = None
    resolution: Resolution = None
    like: Annotated[
        "Model | PathLike | None", Help("take its shape, to load into its hardware", "MODEL")
    ] = None
