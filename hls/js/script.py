"""The one script that a LoRaWAN server runs: the templates, followed by its models."""

import string
from collections.abc import Sequence
from pathlib import Path

from meterpress.base.errors import MeterpressError
from meterpress.codec.packets.blob import codec_of
from meterpress.hls.js.models import model_source
from meterpress.quant.model import Model

SCRIPT = "meterpress.js"
# The Things Stack refuses a longer payload formatter.
MOST_BYTES = 40_960
_PARTS = "uplink", "packet", "coder", "mixture", "predictor", "network"


def script_of(models: Sequence[Model]) -> str:
    """It is all ASCII."""
    identities = " and ".join(map(identity_of, models))
    script = string.Template(_template("codec")).substitute(
        title=f"model{'s' if len(models) > 1 else ''} {identities}",
        parts="\n".join(map(_template, _PARTS)),
        models=", ".join(map(model_source, models)),
    )
    if len(script) > MOST_BYTES:
        advice = (
            "train a smaller predictor"
            if len(models) == 1
            else "give each model a script of its own"
        )
        raise MeterpressError(
            f"the script would have {len(script):,} bytes, and The Things Stack takes "
            f"{MOST_BYTES:,}; {advice}"
        )
    return script


def identity_of(model: Model) -> str:
    """As the script's output names it."""
    return f"{codec_of(model).profile.identity:08x}"


def _template(name: str) -> str:
    return (Path(__file__).with_name("templates") / f"{name}.js").read_text()
