"""A job's account: each channel's total in and out, and whatever was skipped or changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import wraps
from typing import Any, Self

from meterpress.base.notes import Notes, merge_notes

Total = tuple[str, str, str, float]
"""A channel, a unit, the name of a column of the account, and an amount to add to it."""

_COLUMNS = ("in", "out", "estimated", "in_gaps")
_DIGITS = 12
_OPEN: ContextVar[tuple[Account, ...]] = ContextVar("accounts", default=())


class Account:
    """Collects the account of the data that was last read inside its `with` block.

    Calls that return a summary include it as "account". For the others:

        with meterpress.Account() as account:
            readings = meterpress.complete("readings.csv")
        print(account.summary()["channels"])
    """

    def __init__(self) -> None:
        self._totals: list[Total] = []
        self._notes: Notes = {}

    def __enter__(self) -> Self:
        self._token = _OPEN.set((*_OPEN.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _OPEN.reset(self._token)

    def summary(self) -> dict[str, Any]:
        """`channels` has the totals, in kWh where the unit is known. `notes` has the rest."""
        sums: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for channel, unit, name, amount in self._totals:
            sums[channel, unit][name] += amount
        used = [name for name in _COLUMNS[2:] if any(each[name] for each in sums.values())]
        channels = [
            {"channel": channel or None, "unit": unit or None}
            | {name: float(f"{each[name]:.{_DIGITS}g}") for name in [*_COLUMNS[:2], *used]}
            for (channel, unit), each in sorted(sums.items())
        ]
        notes = [
            {"what": what, "count": each["count"] or len(each["examples"])}
            | {"examples": each["examples"]}
            for what, each in self._notes.items()
        ]
        return {"channels": channels, "notes": notes}


def open_account() -> None:
    """Reading starts, so the open accounts forget what was read before."""
    for account in _OPEN.get():
        account._totals, account._notes = [], {}


def book(totals: Iterable[Total] = (), notes: Notes | None = None) -> None:
    """Add to the open accounts. Only the thread that started the job can."""
    listed = list(totals)
    for account in _OPEN.get():
        account._totals += listed
        account._notes = merge_notes([account._notes, notes or {}])


def with_account(result: dict[str, Any], account: Account) -> dict[str, Any]:
    """A job that read no data has none."""
    summary = account.summary()
    return result | {"account": summary} if summary["channels"] else result


def accounted[**Arguments](
    job: Callable[Arguments, dict[str, Any]],
) -> Callable[Arguments, dict[str, Any]]:
    """Adds "account" to the job's summary."""

    @wraps(job)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> dict[str, Any]:
        with Account() as account:
            return with_account(job(*arguments, **options), account)

    return run
