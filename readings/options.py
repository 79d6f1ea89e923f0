"""How to read DATA: the options that every job with readings takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from meterpress.readings.errors import MeterpressError

CHOICES = {
    "stamps": ("start", "end"),
    "dates": ("dmy", "mdy", "ymd", "unix", "excel"),
    "decimal": (".", ","),
    "on_conflict": ("first", "last", "largest", "sum"),
}
ROLES = ("meter", "date", "time", "value", "channel", "unit", "quality")


@dataclass(frozen=True)
class Reading:
    """docs/readings.md explains each."""

    timezone: str | None = None
    round: bool = False
    missing: float | None = None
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
    column: Mapping[str, str | Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise MeterpressError(
                    f"--{name.replace('_', '-')} must be one of {' '.join(choices)}"
                )
        if unknown := self.column.keys() - set(ROLES):
            raise MeterpressError(
                f"--column takes ROLE=NAME, where the role is one of {', '.join(ROLES)}; "
                f"not {min(unknown)!r}"
            )

    @classmethod
    def take(cls, options: dict[str, Any]) -> Self:
        """Out of a job's options, which keep the rest."""
        return cls(**{n.name: options.pop(n.name) for n in fields(cls) if n.name in options})


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
