"""`compress` with no model: the built-in one, on a grid that the readings decide."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from meterpress.codec.archive.appending import like_archive
from meterpress.codec.archive.file import ArchiveFile
from meterpress.codec.archive.rows import Archive
from meterpress.flows.fleet.job import TaskResult
from meterpress.flows.fleet.shuffle import TwoPasses
from meterpress.quant.exact.builtin import builtin_model
from meterpress.quant.model import Model
from meterpress.quant.storage import model_hash
from meterpress.readings import lossless
from meterpress.readings.table import Table

Work = Callable[[Model, Table], TaskResult]
Looks = list[dict[str, Any]]


def has_builtin_model(file: ArchiveFile) -> bool:
    return file.model_hash == model_hash(builtin_model(file.model.grid))


def on_new_grid(work: Work, resolution: float | None, rounding: bool) -> TwoPasses:
    """For a new archive."""
    look = partial(lossless.look_at, resolutions=[] if resolution else lossless.RESOLUTIONS)
    return TwoPasses(look, partial(_on_new_grid, work, resolution, rounding))


def _on_new_grid(
    work: Work, resolution: float | None, rounding: bool, looks: Looks
) -> Callable[[Table], TaskResult]:
    if resolution is None:
        resolution = lossless.lossless_resolution(looks, lossless.RESOLUTIONS, rounding)
    return partial(work, builtin_model(lossless.lossless_grid(looks, resolution)))


def on_grid_of(work: Work, like: Archive) -> TwoPasses:
    """For an archive of the built-in model, whose resolution gets finer if the readings need it."""
    return TwoPasses(partial(_look_as, like), partial(_on_grid_of, work, like))


def _look_as(like: Archive, table: Table) -> dict[str, Any]:
    resolutions = lossless.finer_resolutions(like.model.grid.resolution)
    return lossless.look_at(like_archive(table, like), resolutions)


def _on_grid_of(work: Work, like: Archive, looks: Looks) -> Callable[[Table], TaskResult]:
    grid = like.model.grid
    resolutions = lossless.finer_resolutions(grid.resolution)
    resolution = lossless.lossless_resolution(looks, resolutions, rounding=False)
    return partial(work, builtin_model(replace(grid, resolution=resolution)))
