"""The command line. Each command's options are the keywords of its Python call."""

import argparse
import importlib
import io
import json
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType

import meterpress
from meterpress.base.account import Account, with_account
from meterpress.base.errors import MeterpressError
from meterpress.commands.printing import Result, account_lines

COMMANDS = (
    "demo",
    "convert",
    "train",
    "compress",
    "decompress",
    "classify",
    "evaluate",
    "complete",
    "cluster",
    "generate",
    "verify",
    "bitstream",
    "weights",
    "explore",
    "reproduce",
    "inspect",
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="meterpress",
        description="From smart-meter readings to a verified encoder bitstream, and back.",
    )
    parser.add_argument(
        "--version", action="version", version=f"meterpress {meterpress.__version__}"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"meterpress.commands.{name}")
        # An option that is not given is left out, so that the Python call's default applies.
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        module.add_options(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(module=module)
    return parser


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"meterpress: warning: {message}", file=sys.stderr)


def _as_text(command: ModuleType, result: Result) -> str:
    account = result.pop("account", None)
    return command.describe(result) + (f"\n{account_lines(account)}" if account else "")


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    module, as_json = options.pop("module"), options.pop("json", False)
    account = Account()
    try:
        with warnings.catch_warnings(), account:
            warnings.showwarning = _show_warning
            result = module.run(**options)
    except (MeterpressError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
        known = getattr(error, "result", None)
        known = known and with_account(known, account)
        if as_json:
            print(json.dumps({**(known or {}), "error": message}))
        elif known:
            print(_as_text(module, known), flush=True)
        print(f"meterpress: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    result = with_account(result, account)
    print(json.dumps(result) if as_json else _as_text(module, result))
    return 0
