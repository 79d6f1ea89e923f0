"""Hardware codesign for smart-meter data. Each call loads only what it needs, on first use."""

import importlib
from typing import TYPE_CHECKING

from meterpress.caches import provide_cache_folder

if TYPE_CHECKING:
    from meterpress.codec.coding import decode as decode
    from meterpress.codec.coding import encode as encode
    from meterpress.codec.frames import Frames as Frames
    from meterpress.evals.demo import demo as demo
    from meterpress.evals.evaluation import evaluate as evaluate
    from meterpress.evals.explore.search import explore as explore
    from meterpress.evals.papers.reproduction import reproduce as reproduce
    from meterpress.flows.bitstreams import bitstream as bitstream
    from meterpress.flows.bitstreams import weights as weights
    from meterpress.flows.classification import classify as classify
    from meterpress.flows.classification import classify_to as classify_to
    from meterpress.flows.clustering import cluster as cluster
    from meterpress.flows.coding import compress as compress
    from meterpress.flows.completion import complete as complete
    from meterpress.flows.completion import complete_to as complete_to
    from meterpress.flows.completion_check import check_completion as check_completion
    from meterpress.flows.conversion import convert as convert
    from meterpress.flows.decoding import BadPackets as BadPackets
    from meterpress.flows.decoding import decompress as decompress
    from meterpress.flows.decoding import decompress_to as decompress_to
    from meterpress.flows.inspection import inspect as inspect
    from meterpress.flows.training import train as train
    from meterpress.flows.verification import generate as generate
    from meterpress.flows.verification import verify as verify
    from meterpress.quant.storage import load_model as load_model
    from meterpress.readings.account import Account as Account
    from meterpress.readings.errors import MeterpressError as MeterpressError
    from meterpress.readings.errors import MeterpressWarning as MeterpressWarning
    from meterpress.sim.compare import Mismatch as Mismatch

__version__ = "0.1.0"

provide_cache_folder()

_HOMES = {
    "codec.frames": ["Frames"],
    "codec.coding": ["decode", "encode"],
    "evals.demo": ["demo"],
    "evals.evaluation": ["evaluate"],
    "evals.explore.search": ["explore"],
    "evals.papers.reproduction": ["reproduce"],
    "flows.bitstreams": ["bitstream", "weights"],
    "flows.classification": ["classify", "classify_to"],
    "flows.conversion": ["convert"],
    "flows.coding": ["compress"],
    "flows.clustering": ["cluster"],
    "flows.completion": ["complete", "complete_to"],
    "flows.completion_check": ["check_completion"],
    "flows.decoding": ["BadPackets", "decompress", "decompress_to"],
    "flows.inspection": ["inspect"],
    "flows.training": ["train"],
    "flows.verification": ["generate", "verify"],
    "quant.storage": ["load_model"],
    "readings.account": ["Account"],
    "readings.errors": ["MeterpressError", "MeterpressWarning"],
    "sim.compare": ["Mismatch"],
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _HOMES.values() for name in names)
