"""The error that every layer raises for input it refuses."""


class MeterpressError(Exception):
    """Something that the user can mend; the message names the cause and the way out."""


class MeterpressWarning(UserWarning):
    """The job was done, but not for all of its input."""


def some(names: list[str], most: int = 5) -> str:
    """A short quoted list for a message."""
    listed = ", ".join(repr(name) for name in names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most} more"
