"""The back ends by name. Each is imported on first use, since its tools are slow to load."""

import importlib
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from meterpress.base.errors import MeterpressError
from meterpress.sim.backends.base import Backend

_CLASSES = {
    "rtl": "rtl.Rtl",
    "c": "c.C",
    "js": "js.JavaScript",
    "hls4ml": "vitis.Hls4ml",
    "qkeras": "vitis.QKeras",
    "finn": "finn.Finn",
    "qonnx": "brevitas.Qonnx",
    "brevitas": "brevitas.Brevitas",
}


def backend_called(target: str) -> type[Backend]:
    if target not in _CLASSES:
        raise MeterpressError(f"--target must be one of {', '.join(_CLASSES)}, not {target!r}")
    module, name = _CLASSES[target].split(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)


def choose_options(target: str, options: Mapping[str, Any]) -> Any:
    kind = backend_called(target).options
    if foreign := options.keys() - {field.name for field in fields(kind)}:
        raise MeterpressError(f"--{min(foreign).replace('_', '-')} does not apply to {target}")
    return kind(**options)
