"""What a user can choose about training."""

from dataclasses import dataclass

from meterpress.readings.errors import MeterpressError

RECIPES = ("default", "paper")
FRAMEWORKS = ("brevitas", "qkeras")
HIDDEN_ACTIVATIONS = ("relu", "prelu", "sigmoid")
WIDEST_HIDDEN = 1024
MOST_HIDDEN_LAYERS = 7


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the recipe or the data. docs/commands.md explains each."""

    sketch_bytes: int = 16
    recipe: str = "default"
    qat: str = "brevitas"
    hidden: tuple[int, ...] | None = None
    activation: str | None = None
    weight_bits: int = 5
    activation_bits: int = 8
    latent_bits: int | None = None
    levels: tuple[int, ...] | None = None
    steps: int = 3000
    holdout: float = 0.1
    tag: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        ranges = {
            "weight_bits": (2, 8),
            "activation_bits": (2, 8),
            "latent_bits": (1, 8),
            "steps": (10, 10**6),
            "holdout": (0, 0.5),
            "tag": (0, 63),
            "seed": (0, 2**32 - 1),
        }
        for name, (low, high) in ranges.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                option = name.replace("_", "-")
                raise MeterpressError(f"--{option} must be from {low} to {high}, not {value}")
        if self.recipe not in RECIPES:
            raise MeterpressError(f"--recipe must be one of {', '.join(RECIPES)}")
        if self.qat not in FRAMEWORKS:
            raise MeterpressError(f"--qat must be one of {', '.join(FRAMEWORKS)}")
        if self.activation not in (None, *HIDDEN_ACTIVATIONS):
            raise MeterpressError(f"--activation must be one of {', '.join(HIDDEN_ACTIVATIONS)}")
        if self.recipe == "paper" and self.activation not in (None, "sigmoid"):
            raise MeterpressError("the paper's recipe uses sigmoids; leave --activation out")
        hidden = self.hidden or ()
        if len(hidden) > MOST_HIDDEN_LAYERS or not all(1 <= n <= WIDEST_HIDDEN for n in hidden):
            raise MeterpressError(
                f"--hidden takes up to {MOST_HIDDEN_LAYERS} sizes from 1 to {WIDEST_HIDDEN}"
            )
