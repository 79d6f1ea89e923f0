"""How to read DATA: the options that every job with readings takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from meterpress.base.errors import MeterpressError

CHOICES = {
    "stamps": ("start", "end"),
    "dates": ("dmy", "mdy", "ymd", "unix", "excel"),
    "decimal": (".", ","),
    "on_conflict": ("first", "last", "largest", "sum"),
}
ROLES = ("meter", "date", "time", "end", "duration", "value", "channel", "unit", "quality")


@dataclass(frozen=True)
class Reading:
    """docs/readings.md explains each."""

    timezone: str | None = None
    round: bool = False
    missing: float | str | Sequence[float | str] | None = None
    resample: str | None = None
    unit: str | None = None
    to: str | None = None
    stamps: str | None = None
    interval: str | None = None
    on_conflict: str | None = None
    cumulative: bool | None = None
    register_size: float | None = None
    net_register: bool = False
    max_gain: float | None = None
    dates: str | None = None
    decimal: str | None = None
    meter_id: str | None = None
    channel: str | Sequence[str] = ()
    column: Mapping[str, str | int | Sequence[str | int]] = field(default_factory=dict)
    header_row: int | None = None
    wide: bool = False
    skip_undated: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise MeterpressError(
                    f"--{name.replace('_', '-')} must be one of {' '.join(choices)}"
                )
        if (self.header_row or 0) < 0:
            raise MeterpressError("--header-row counts from 1, and 0 means that there is no header")
        if unknown := self.column.keys() - set(ROLES):
            raise MeterpressError(
                f"--column takes ROLE=NAME, where the role is one of {', '.join(ROLES)}; "
                f"not {min(unknown)!r}"
            )

    @classmethod
    def take(cls, options: dict[str, Any]) -> Self:
        """Out of a job's options, which keep the rest."""
        return cls(**{n.name: options.pop(n.name) for n in fields(cls) if n.name in options})


def listed(given: str | float | Sequence[str | float] | None) -> list[str]:
    """An option that takes one value or several, as texts."""
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [str(given)]
    return list(map(str, given))
