"""Host classifiers of model format 2, in today's terms. They vote exactly as they did."""

from typing import Any

import numpy as np

from meterpress.algos.classes.ensemble import members_of
from meterpress.algos.classes.forests import Arrays
from meterpress.algos.classes.recurrent import CHANNELS, WIDTH, strides_for
from meterpress.algos.classes.votes import NETWORK

# In the order of the stored shares: each kind's arrays, by today's name and the stored one.
_SHALLOW = {
    "statistics": {name: name for name in ("roots", "feature", "threshold", "next", "leaves")},
    "linear": {"weights": "weights", "bias": "bias"},
    "kernels": {"weights": "ridge", "bias": "offset"},
}


def from_format_2(facts: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """The networks get zero weights for the channels and the pooling that they lacked."""
    length, shares = facts["length"], arrays["shares"].tolist()
    strides = strides_for(length, longest_unstrided=128, most_steps=16)
    kinds = [NETWORK, *_SHALLOW][: len(shares)]
    facts = facts | {"strides": strides, "shares": dict(zip(kinds, shares, strict=True))}
    arrays = {"kernels": np.zeros(0, np.float32)} | arrays
    for number, member in enumerate(members_of(arrays, "simple")):
        for kind, names in _SHALLOW.items():
            arrays |= {f"{kind}{number}.{name}": member[old] for name, old in names.items()}
        first, last = (f"{NETWORK}{number}.{name}.weight" for name in ("front.0", "output.1"))
        missing = CHANNELS - arrays[first].shape[1]
        arrays[first] = np.pad(arrays[first], ((0, 0), (0, missing), (0, 0)))
        of_body, of_last_mean = np.hsplit(arrays[last], [-WIDTH])
        of_pools = np.pad(of_last_mean, ((0, 0), (2 * WIDTH * (len(strides) - 1), WIDTH)))
        arrays[last] = np.hstack([of_body, of_pools])
    return facts, arrays
