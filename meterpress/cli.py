"""The command line. Each command's options are the keywords of its Python call."""

import argparse
import gc
import io
import json
import sys
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NoReturn

import meterpress
from meterpress.arguments import add_arguments
from meterpress.base.account import Account, with_account
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary
from meterpress.commands import COMMANDS, Command
from meterpress.printing import account_lines


def build_parser(used: Collection[str] = COMMANDS) -> argparse.ArgumentParser:
    """It lists every command, and has the options of those that are `used`."""
    parser = argparse.ArgumentParser(
        prog="meterpress",
        description="From smart-meter readings to a verified encoder bitstream, and back.",
    )
    parser.add_argument(
        "--version", action="version", version=f"meterpress {meterpress.__version__}"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for name, command in COMMANDS.items():
        # An option that is not given is left out, so that the Python call's default applies.
        own = commands.add_parser(
            name,
            help=command.purpose,
            description=command.purpose,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        if name in used:
            add_arguments(own, command.options, command.requires)
        own.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"meterpress: warning: {message}", file=sys.stderr)


def _as_text(command: Command, result: Summary) -> str:
    account = result.pop("account", None)
    return command.describe(result) + (f"\n{account_lines(account)}" if account else "")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options = vars(build_parser(arguments[:1]).parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    name, as_json = options.pop("command"), options.pop("json", False)
    command, account = COMMANDS[name], Account()
    try:
        with warnings.catch_warnings(), account:
            warnings.showwarning = _show_warning
            # Libraries raise these when they are first compiled; users can't act on them.
            warnings.simplefilter("ignore", SyntaxWarning)
            result = command.run(options) if command.run else getattr(meterpress, name)(**options)
    except (MeterpressError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
        known = getattr(error, "result", None)
        known = known and with_account(known, account)
        if as_json:
            print(json.dumps({**(known or {}), "error": message}))
        elif known:
            print(_as_text(command, known), flush=True)
        print(f"meterpress: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    result = with_account(result, account)
    # A reader such as `head` may stop early.
    with suppress(BrokenPipeError):
        print(json.dumps(result) if as_json else _as_text(command, result), flush=True)
    return 0


def run() -> NoReturn:
    """The program. Collecting garbage as libraries load, and again at exit, only slows it."""
    gc.set_threshold(100_000)
    status = main()
    # Triton, which torch may load, prints each object that was not freed at exit.
    if "triton" not in sys.modules:
        gc.freeze()
    sys.exit(status)
