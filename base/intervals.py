"""Intervals as users write them, and the limits on a grid of them."""

import re

from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import DAY, SECOND

HIGH_RATE_BELOW = 60 * SECOND
# A grid may have this many slots for each row of the data, or else this many in all.
MOST_SLOTS_A_ROW, ALWAYS_SLOTS = 50, 20_000_000
_UNITS = {"ms": SECOND // 1000, "s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND, "d": DAY}


def parse_interval(text: str | None, option: str) -> int | None:
    """In microseconds. A bare number counts seconds."""
    if text is None:
        return None
    parts = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?(ms|s|min|h|d)?", str(text).lower())
    if not parts or not (step := round(float(parts[1]) * _UNITS[parts[2] or "s"])):
        raise MeterpressError(f"{option} takes an interval such as 8s, 15min or 1h, not {text!r}")
    return step
