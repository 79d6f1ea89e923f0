"""A command's arguments, made from its class of options."""

from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection
from dataclasses import MISSING
from typing import Any

from meterpress.base.options import Option, Options, options_of

_SHORT_FLAGS = {"output": ["-o"], "k": ["-k"]}
_POSITIONAL = ("data", "archive", "source", "paper", "model")


def add_arguments(parser: ArgumentParser, group: type[Options], required: Collection[str]) -> None:
    """The main input goes by position, and every other option has a flag."""
    options = options_of(group)
    needed = [each.name for each in options if each.default is MISSING]
    positional = next((name for name in _POSITIONAL if name in needed), None)
    sections: dict[type, Any] = {}
    for option in options:
        shape = {"help": _help(option), "metavar": option.help.metavar, **_parsing(option)}
        if option.name == positional:
            parser.add_argument(option.name, **shape)
            continue
        # A class that several jobs share is a section of the help, under its docstring.
        if option.owner not in sections:
            shared = not option.owner.__name__.endswith("Options")
            sections[option.owner] = (
                parser.add_argument_group(option.owner.__doc__) if shared else parser
            )
        sections[option.owner].add_argument(
            *_SHORT_FLAGS.get(option.name, []),
            option.flag,
            required=option.name in {*needed, *required},
            **{name: value for name, value in shape.items() if value is not None},
        )


def _help(option: Option) -> str:
    has_default = type(option.default) in (int, float, str)
    return f"{option.help.text} ({option.default})" if has_default else option.help.text


def _parsing(option: Option) -> dict[str, Any]:
    # Heavy types are named in quotes, so containers are told by their names.
    spelled = str(option.hint)
    if bool in option.types:
        return {"action": BooleanOptionalAction if option.default is None else "store_true"}
    if "Mapping[" in spelled:
        return {"action": _Roles}
    if "Sequence[" in spelled:
        return {"action": "append"}
    if "tuple[int" in spelled:
        return {"type": sizes}
    if option.choices:
        return {"choices": option.choices}
    return {"type": next((each for each in (int, float) if each in option.types), str)}


def sizes(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in text.split(",") if size)


class _Roles(Action):
    """Collects ROLE=NAME pairs in a dictionary of lists."""

    def __call__(self, parser: ArgumentParser, given: Namespace, value: Any, *_: Any) -> None:
        role, _equals, name = value.partition("=")
        vars(given).setdefault(self.dest, {}).setdefault(role, []).append(name)
