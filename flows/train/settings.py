"""The settings of each kind of model, with their defaults. A model file records them."""

from dataclasses import dataclass
from typing import Any

from meterpress.base.errors import MeterpressError
from meterpress.quant.model import Model

WIDEST_HIDDEN = 1024
MOST_HIDDEN_LAYERS = 7


@dataclass(frozen=True, kw_only=True)
class ExactSettings:
    """Of the predictor, which every model for a meter has."""

    predictor: str = "small"
    predictor_units: int | None = None
    """The size of its hidden layer, if not the preset's."""
    qat: str = "brevitas"
    steps: int = 3000
    holdout: float = 0.1
    max_error: float = 0
    tag: int | None = None
    seed: int = 0


def predictor_settings(model: Model) -> dict[str, Any]:
    """Those that give another model a predictor of this one's shape."""
    recorded = model.training.get("settings", {})
    return {name: recorded[name] for name in ("predictor", "predictor_units") if name in recorded}


@dataclass(frozen=True)
class HostSettings:
    """Of a bigru model."""

    recipe: str = "default"
    cell: str = "bigru"
    fill: str = "default"
    balance: str = "borderline"
    steps: int = 1600
    holdout: float = 0.2
    device: str = "cpu"
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class SelectiveSettings(ExactSettings):
    """Of an fs-ae model. The recipe chooses the `variant` and the `sections` that are None."""

    sketch_bytes: int = 58
    recipe: str = "default"
    variant: str | None = None
    sections: int | None = None
    smooth: int = 1
    weight_bits: int = 5

    @property
    def chosen_variant(self) -> str:
        return self.variant or ("vanilla" if self.recipe == "paper" else "segments")

    @property
    def chosen_sections(self) -> int:
        return self.sections or (4 if self.chosen_variant == "segments" else 2)


@dataclass(frozen=True, kw_only=True)
class Settings(ExactSettings):
    """Of the default kind of model. None leaves a choice to the recipe or the data."""

    sketch_bytes: int = 16
    recipe: str = "default"
    hidden: tuple[int, ...] | None = None
    activation: str | None = None
    weight_bits: int = 5
    activation_bits: int = 8
    latent_bits: int | None = None
    levels: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.recipe == "paper" and self.activation not in (None, "sigmoid"):
            raise MeterpressError("the paper's recipe uses sigmoids; leave --activation out")
        hidden = self.hidden or ()
        if len(hidden) > MOST_HIDDEN_LAYERS or not all(1 <= n <= WIDEST_HIDDEN for n in hidden):
            raise MeterpressError(
                f"--hidden takes up to {MOST_HIDDEN_LAYERS} sizes from 1 to {WIDEST_HIDDEN}"
            )
