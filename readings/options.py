"""How to read DATA: the options that every job with readings takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from meterpress.base.errors import MeterpressError
from meterpress.base.options import Help, Options

PIECE_READINGS = 4_000_000
ROLES = ("meter", "date", "time", "end", "duration", "value", "channel", "unit", "quality")

OnConflict = Annotated[
    Literal["first", "last", "largest", "sum"] | None,
    Help("which of two different readings of one interval counts"),
]


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """reading DATA"""

    timezone: Annotated[str | None, Help("the stamps' clock, as Europe/Zurich", "ZONE")] = None
    stamps: Annotated[
        Literal["start", "end"] | None, Help("which end of its interval a time stamp marks")
    ] = None
    dates: Annotated[
        Literal["dmy", "mdy", "ymd", "unix", "excel"] | None,
        Help("the order of a date's parts, or what its number counts"),
    ] = None
    interval: Annotated[
        str | None, Help("each reading's length, as 15min (from the stamps)", "INTERVAL")
    ] = None
    resample: Annotated[str | None, Help("put the readings on this grid", "INTERVAL")] = None
    unit: Annotated[str | None, Help("the readings' unit, if the file states none", "U")] = None
    to: Annotated[str | None, Help("convert to this unit, such as kWh", "U")] = None
    decimal: Annotated[Literal[".", ","] | None, Help("the decimal mark: . or ,", "MARK")] = None
    missing: Annotated[
        float | str | Sequence[float | str] | None,
        Help("a number or word that marks a missing reading", "VALUE"),
    ] = None
    round: Annotated[bool, Help("round readings finer than the model's resolution")] = False
    cumulative: Annotated[bool | None, Help("values are a register's running totals")] = None
    register_size: Annotated[float | None, Help("where a register wraps to 0", "V")] = None
    net_register: Annotated[bool, Help("registers run backwards during export")] = False
    max_gain: Annotated[float | None, Help("the most that a register gains an hour", "V")] = None
    on_conflict: OnConflict = None
    column: Annotated[
        Mapping[str, str | int | Sequence[str | int]] | None,
        Help(f"the column of a role ({', '.join(ROLES)}), by name or as #3", "ROLE=NAME"),
    ] = None
    header_row: Annotated[
        int | None, Help("the line of column names; 0 for none", "N", (0, float("inf")))
    ] = None
    wide: Annotated[bool, Help("each column of values is a meter")] = False
    skip_undated: Annotated[bool, Help("leave out rows that have no time")] = False
    meter_id: Annotated[str | None, Help("for files that name no meter (their name)", "ID")] = None
    channel: Annotated[str | Sequence[str], Help("read only these channels", "NAME")] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := set(self.column or ()) - set(ROLES):
            raise MeterpressError(
                f"--column takes ROLE=NAME, where the role is one of {', '.join(ROLES)}; "
                f"not {min(unknown)!r}"
            )

    @property
    def reading(self) -> ReadOptions:
        return self.part(ReadOptions)


def listed(given: str | float | Sequence[str | float] | None) -> list[str]:
    """An option that takes one value or several, as texts."""
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [str(given)]
    return list(map(str, given))
