"""Options that are defined once, for a function and for its command.

A job's options are the fields of one dataclass, each with its type, default and `Help`. The
function takes its signature from that class, and the command line its arguments. Modules of
options import no heavy library, so that `--help` is quick.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, MISSING, dataclass, fields
from functools import wraps
from types import UnionType
from typing import Any, ForwardRef, Literal, cast, get_args, get_origin

from meterpress.base.errors import MeterpressError, naming_missing_packages

Summary = dict[str, Any]
"""What a job returns, and `--json` prints."""


@dataclass(frozen=True)
class Help:
    """`metavar` stands for the value in `--help`. A number must lie `within` two bounds."""

    text: str
    metavar: str | None = None
    within: tuple[float, float] | None = None


@dataclass(frozen=True)
class Option:
    """One field of an `Options` class. `owner` is the class that declares it."""

    name: str
    hint: Any
    help: Help
    default: Any
    owner: type

    @property
    def flag(self) -> str:
        return flag_of(self.name)

    @property
    def types(self) -> tuple[Any, ...]:
        return get_args(self.hint) if isinstance(self.hint, UnionType) else (self.hint,)

    @property
    def choices(self) -> list[str]:
        return [n for each in self.types if get_origin(each) is Literal for n in get_args(each)]

    def check(self, value: Any) -> None:
        if value is None:
            return
        if self.choices and value not in self.choices:
            choices = ", ".join(self.choices)
            raise MeterpressError(f"{self.flag} must be one of {choices}, not {value!r}")
        if (bounds := self.help.within) and not bounds[0] <= value <= bounds[1]:
            low, high = bounds
            allowed = f"{low} or more" if high == float("inf") else f"from {low} to {high}"
            raise MeterpressError(f"{self.flag} must be {allowed}, not {value}")


@dataclass(frozen=True)
class Options:
    """Checks each field's choices and bounds. A job's class inherits the groups that it takes."""

    def __post_init__(self) -> None:
        for option in options_of(type(self)):
            option.check(getattr(self, option.name))

    def part[Chosen: Options](self, group: type[Chosen]) -> Chosen:
        """One group alone, without the data, so that it is small enough to hash and to send."""
        return group(**{each.name: getattr(self, each.name) for each in fields(group)})

    def changed(self, group: type[Options]) -> dict[str, Any]:
        """Those of the group's options that do not have their default."""
        values = ((each, getattr(self, each.name)) for each in options_of(group))
        return {each.name: value for each, value in values if value != each.default}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def options_of(group: type[Options]) -> list[Option]:
    """A class's own options come before those that it inherits."""
    found: dict[str, Option] = {}
    for owner in group.__mro__:
        for name, annotated in inspect.get_annotations(owner).items():
            if annotated is not KW_ONLY and name not in found:
                hint, help = get_args(annotated)
                found[name] = Option(name, hint, help, getattr(owner, name, MISSING), owner)
    return list(found.values())


def takes[**Given, Chosen: Options, Result](
    group: Callable[Given, Chosen],
) -> Callable[[Callable[[Chosen], Result]], Callable[Given, Result]]:
    """Turns a function of one `Options` object into a function of that object's fields.

    Editors, type checkers and `help` then show every option with its type and default.
    """

    def decorate(job: Callable[[Chosen], Result]) -> Callable[Given, Result]:
        @wraps(job)
        def call(*arguments: Given.args, **keywords: Given.kwargs) -> Result:
            with naming_missing_packages():
                return job(group(*arguments, **keywords))

        options = {each.name: each for each in options_of(cast(type[Options], group))}
        parameters = list(_parameters(inspect.signature(group), options))
        listed = (_described(options[each.name]) for each in parameters)
        call.__doc__ = "\n".join([inspect.getdoc(job) or "", "", "Args:", *listed])
        vars(call)["__signature__"] = inspect.signature(job).replace(parameters=parameters)
        return call

    return decorate


def _parameters(
    signature: inspect.Signature, options: dict[str, Option]
) -> Iterator[inspect.Parameter]:
    by_name = signature.parameters
    positional = [name for name, each in by_name.items() if each.kind != each.KEYWORD_ONLY]
    for name in dict.fromkeys([*positional, *options]):
        hint = options[name].hint
        shown = hint.__forward_arg__ if isinstance(hint, ForwardRef) else hint
        yield by_name[name].replace(annotation=shown)


def _described(option: Option) -> str:
    line = f"{option.name}: {option.help.text}"
    return textwrap.fill(line, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
