"""The boards. A new one is a file here with a list called `BOARDS`."""

import importlib
import pkgutil

from meterpress.base.errors import MeterpressError
from meterpress.boards.board import Board


def all_boards() -> dict[str, Board]:
    names = (f"{__name__}.{each.name}" for each in pkgutil.iter_modules(__path__))
    return {board.name: board for name in names for board in importlib.import_module(name).BOARDS}


def board_called(name: str) -> Board:
    if name not in (boards := all_boards()):
        raise MeterpressError(f"--board must be one of {', '.join(boards)}; not {name!r}")
    return boards[name]
