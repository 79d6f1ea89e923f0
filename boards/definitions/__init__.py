"""Boards with an open tool chain. A new one is a file here with a list called `BOARDS`."""

import importlib
import pkgutil

from meterpress.base.errors import MeterpressError
from meterpress.boards.toolchains.families import Board


def open_boards() -> dict[str, Board]:
    modules = (
        importlib.import_module(f"{__name__}.{each.name}")
        for each in pkgutil.iter_modules(__path__)
    )
    return {board.name: board for module in modules for board in module.BOARDS}


def board_called(name: str) -> Board:
    if name not in (boards := open_boards()):
        raise MeterpressError(f"--board must be one of pynq, {', '.join(boards)}; not {name!r}")
    return boards[name]
