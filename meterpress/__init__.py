"""Hardware codesign for smart-meter data. Each call loads only what it needs, on first use."""

import importlib
from typing import TYPE_CHECKING

from meterpress.base.errors import naming_missing_packages
from meterpress.caches import provide_cache_folder

if TYPE_CHECKING:
    from meterpress.base.account import Account as Account
    from meterpress.base.errors import MeterpressError as MeterpressError
    from meterpress.base.errors import MeterpressWarning as MeterpressWarning
    from meterpress.codec.coding import decode as decode
    from meterpress.codec.coding import encode as encode
    from meterpress.codec.frames import Frames as Frames
    from meterpress.codec.packets.meter import Meter as Meter
    from meterpress.codec.packets.reception import Receiver as Receiver
    from meterpress.codec.packets.registers import Channel as Channel
    from meterpress.codec.packets.registers import Pushed as Pushed
    from meterpress.evals.demo import demo as demo
    from meterpress.evals.evaluation import evaluate as evaluate
    from meterpress.evals.explore.search import explore as explore
    from meterpress.evals.papers.reproduction import reproduce as reproduce
    from meterpress.flows.analytics.classification import classify as classify
    from meterpress.flows.analytics.classification import classify_to as classify_to
    from meterpress.flows.analytics.clustering import cluster as cluster
    from meterpress.flows.analytics.completion import complete as complete
    from meterpress.flows.analytics.completion import complete_to as complete_to
    from meterpress.flows.analytics.completion_check import check_completion as check_completion
    from meterpress.flows.data.bad_packets import BadPackets as BadPackets
    from meterpress.flows.data.compression import compress as compress
    from meterpress.flows.data.conversion import convert as convert
    from meterpress.flows.data.decompression import decompress as decompress
    from meterpress.flows.data.decompression import decompress_to as decompress_to
    from meterpress.flows.data.inspection import inspect as inspect
    from meterpress.flows.hardware.bitstreams import bitstream as bitstream
    from meterpress.flows.hardware.bitstreams import weights as weights
    from meterpress.flows.hardware.verification import generate as generate
    from meterpress.flows.hardware.verification import verify as verify
    from meterpress.flows.radio.transmission import transmit as transmit
    from meterpress.flows.train.job import train as train
    from meterpress.quant.storage import load_model as load_model
    from meterpress.sim.compare import Mismatch as Mismatch

__version__ = "0.1.0"

provide_cache_folder()

_HOMES = {
    "codec.frames": ["Frames"],
    "codec.packets.meter": ["Meter"],
    "codec.packets.reception": ["Receiver"],
    "codec.packets.registers": ["Channel", "Pushed"],
    "codec.coding": ["decode", "encode"],
    "evals.demo": ["demo"],
    "evals.evaluation": ["evaluate"],
    "evals.explore.search": ["explore"],
    "evals.papers.reproduction": ["reproduce"],
    "flows.hardware.bitstreams": ["bitstream", "weights"],
    "flows.analytics.classification": ["classify", "classify_to"],
    "flows.data.conversion": ["convert"],
    "flows.data.compression": ["compress"],
    "flows.analytics.clustering": ["cluster"],
    "flows.analytics.completion": ["complete", "complete_to"],
    "flows.analytics.completion_check": ["check_completion"],
    "flows.data.bad_packets": ["BadPackets"],
    "flows.data.decompression": ["decompress", "decompress_to"],
    "flows.data.inspection": ["inspect"],
    "flows.radio.transmission": ["transmit"],
    "flows.train.job": ["train"],
    "flows.hardware.verification": ["generate", "verify"],
    "quant.storage": ["load_model"],
    "base.account": ["Account"],
    "base.errors": ["MeterpressError", "MeterpressWarning"],
    "sim.compare": ["Mismatch"],
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            with naming_missing_packages():
                return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _HOMES.values() for name in names)
