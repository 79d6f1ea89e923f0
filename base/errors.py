"""The error that every layer raises for input it refuses."""

from collections.abc import Iterator
from contextlib import contextmanager

# Joins a meter's id and its channel into the id of one series. No file's ids may hold it.
CHANNEL_MARK = "\x1f"


def _spelled(message: str) -> str:
    return message.replace(repr(CHANNEL_MARK)[1:-1], "', channel '")


class MeterpressError(Exception):
    """Something that the user can mend; the message names the cause and the way out."""

    def __init__(self, message: str) -> None:
        super().__init__(_spelled(message))


class MeterpressWarning(UserWarning):
    """The job was done, but not for all of its input."""

    def __init__(self, message: str) -> None:
        super().__init__(_spelled(message))


@contextmanager
def naming_missing_packages() -> Iterator[None]:
    """A light install lacks what training, analytics and hardware need."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        raise MeterpressError(
            f"this needs the package {package}, which is not installed; to get the whole "
            "product, run pip install on meterpress again, without --no-deps"
        ) from error


def some(names: list[str], most: int = 5) -> str:
    """A short quoted list for a message."""
    listed = ", ".join(repr(name) for name in names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most} more"


def two_readings(reading: str, zone: object) -> str:
    hint = "" if zone else "if clocks went back then, pass --timezone; "
    return (
        f"there are two different readings of {reading}; {hint}if a column tells them apart, "
        "name it with --column meter=NAME or --column channel=NAME"
    )
