"""The predictor that comes with the package, for readings that have no model of their own.

Stored archives only name it, so its file never changes. A better one needs a new name.
`flows/train/builtin.py` has its recipe.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.quant.container import read_file, unseal
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.model import Model

BUILT_IN = "general-1"
FILE = Path(__file__).with_name(f"{BUILT_IN}.safetensors")


def builtin_predictor(name: str = BUILT_IN) -> Predictor:
    if name != BUILT_IN:
        raise MeterpressError(f"this meterpress lacks the built-in predictor {name!r}; upgrade it")
    return _loaded()


@cache
def _loaded() -> Predictor:
    return replace(unseal(read_file(FILE), str(FILE), Predictor.from_stored), built_in=True)


def builtin_model(grid: Grid) -> Model:
    return Model(grid, 0, predictor=builtin_predictor())
