"""Tasks whose results are saved in a hidden folder beside the output, so that a job can resume."""

import hashlib
import json
import platform
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from meterpress.base.errors import MeterpressError
from meterpress.base.outputs import PathLike, locked, naming_full_disk, refuse_url
from meterpress.flows.options import Spread

# A second task works while the first waits for the disk, or runs on one core.
_TASKS_AT_ONCE = 2
_TIMEOUT_S = 30
_CONTENTS = "contents.json"
_PLAIN_ARROW = pl.CompatLevel.oldest()


@dataclass(frozen=True)
class TaskResult:
    """What a task made of one partition: tables, and `facts` about them as plain JSON."""

    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    def with_facts(self, **facts: object) -> TaskResult:
        return TaskResult(self.tables, self.facts | facts)


Task = Callable[[], TaskResult]


@dataclass(frozen=True)
class SavedResult:
    """A task's result on disk. Its folder appears only once it is complete."""

    folder: Path

    @property
    def facts(self) -> dict[str, Any]:
        return dict(self._contents()["facts"])

    def mapped(self, name: str) -> pa.Table:
        """A table mapped into memory, so that only the rows that are used get read."""
        with self._reading():
            return self._opened(name).read_all()

    def load(self) -> TaskResult:
        contents = self._contents()
        tables = {}
        for name in contents["tables"]:
            # Not mapped, since a table may outlive its file. Polars' own reader is far slower.
            with self._reading(), pa.OSFile(str(self._file(name))) as file:
                tables[name] = pl.DataFrame(pa.ipc.open_file(file).read_all())
        return TaskResult(tables, contents["facts"])

    def is_intact(self) -> bool:
        """A power cut can leave a file empty or short, and an Arrow file's index is at its end."""
        try:
            for name in self._contents()["tables"]:
                self._opened(name)
        except OSError, pa.ArrowInvalid:
            return False
        return True

    def make(self, task: Task) -> None:
        part = task()
        _await_folder(self.folder.parent)
        with tempfile.TemporaryDirectory(dir=self.folder.parent, prefix="unfinished-") as name:
            (scratch := Path(name, "part")).mkdir()
            for key, table in part.tables.items():
                with (scratch / f"{key}.arrow").open("wb") as file:
                    rows = max(len(table), 1)
                    table.write_ipc(file, record_batch_size=rows, compat_level=_PLAIN_ARROW)
            contents = {"tables": sorted(part.tables), "facts": part.facts}
            (scratch / _CONTENTS).write_text(json.dumps(contents))
            try:
                scratch.rename(self.folder)
            except OSError:
                # A worker that was taken for dead may have finished after all.
                if self.folder.name not in _names(self.folder.parent):
                    raise

    def _file(self, name: str) -> Path:
        return self.folder / f"{name}.arrow"

    def _opened(self, name: str) -> pa.ipc.RecordBatchFileReader:
        return pa.ipc.open_file(pa.memory_map(str(self._file(name))))

    def _contents(self) -> dict[str, Any]:
        with self._reading():
            return dict(json.loads((self.folder / _CONTENTS).read_text()))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        _await_folder(self.folder)
        try:
            yield
        except (OSError, ValueError, pl.exceptions.PolarsError) as error:
            raise OSError(
                f"the part {self.folder} is empty, cut short or unreadable ({error}); run the "
                "same command again to redo it"
            ) from None


def _names(folder: Path) -> set[str]:
    """Opening a folder makes NFS check it with the server, and drop what it had cached of it."""
    return {each.name for each in folder.iterdir()}


def _await_folder(folder: Path) -> None:
    """Wait for a folder that another machine has made. NFS remembers lookups that failed."""
    deadline = time.monotonic() + _TIMEOUT_S
    while not folder.exists():
        for above in reversed(folder.parents[:3]):
            with suppress(OSError):
                _names(above)
        if time.monotonic() > deadline:
            raise OSError(
                f"{folder} is not there on {platform.node()}; every machine needs the output's "
                "folder at the same path, and it must be left alone while the job runs"
            )
        time.sleep(0.05)


class Job:
    """Runs tasks in threads or on Dask. `reused` counts those that an earlier run had done."""

    def __init__(self, folder: Path, spread: Spread, stack: ExitStack) -> None:
        self.spread, self.reused, self._folder, self._stack = spread, 0, folder, stack
        self._client = None if spread.scheduler is None else _connect(spread.scheduler, stack)

    def results(self, stage: str, tasks: Sequence[Task]) -> Iterator[TaskResult]:
        if len(tasks) == 1 and self._client is None:
            yield tasks[0]()
        else:
            yield from (each.load() for each in self.stored(stage, tasks))

    def finished(
        self, stage: str, tasks: Sequence[Task]
    ) -> tuple[list[dict[str, Any]], Iterator[TaskResult]]:
        """As `results`, but all tasks run first, and every part's facts come ahead of the parts."""
        if len(tasks) == 1 and self._client is None:
            only = tasks[0]()
            return [only.facts], iter([only])
        places = list(self.stored(stage, tasks))
        return [each.facts for each in places], (each.load() for each in places)

    def stored(self, stage: str, tasks: Sequence[Task]) -> Iterator[SavedResult]:
        """In the tasks' order, each as soon as it is done."""
        from tqdm import tqdm

        # It holds copies of the readings, so it is its owner's alone.
        self._folder.parent.mkdir(mode=0o700, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        places = [SavedResult(self._folder / f"{stage}-{number}") for number in range(len(tasks))]
        # Looking up a part that is still to come would hide it for a while on NFS.
        submit, earlier = self._submitter(), _names(self._folder)
        waiting = []
        for place, task in zip(places, tasks, strict=True):
            if (done := place.folder.name in earlier) and not place.is_intact():
                shutil.rmtree(place.folder)
                done = False
            waiting.append(None if done else submit(place.make, task))
        self.reused += waiting.count(None)
        progress = tqdm(places, stage, leave=False, disable=None)
        for place, future in zip(progress, waiting, strict=True):
            if future is not None:
                self._wait(future)
            yield place

    def holds_at_once(self, readings: int) -> bool:
        """Whether their partitions would be in memory together, so that cutting gains nothing."""
        return self._client is None and readings <= _TASKS_AT_ONCE * self.spread.partition

    def summary(self) -> dict[str, int]:
        return {"tasks_already_done": self.reused} if self.reused else {}

    def _submitter(self) -> Callable[..., Any]:
        if (client := self._client) is not None:
            return lambda *call: client.submit(*call, pure=False)
        pool = ThreadPoolExecutor(_TASKS_AT_ONCE)
        self._stack.callback(pool.shutdown, cancel_futures=True)
        return pool.submit

    def _wait(self, future: Any) -> None:
        if self._client is None:
            future.result()
            return
        from distributed import KilledWorker

        while not future.done():
            try:
                future.exception(timeout=_TIMEOUT_S / 10)
            except TimeoutError:
                _await_worker(self._client)
            except CancelledError:
                break
        try:
            future.result()
        except (KilledWorker, CancelledError) as error:
            raise OSError(
                f"the cluster lost a task; run again to do what is left: {error}"
            ) from None


@contextmanager
def job_for(output: PathLike | None, spread: Spread, *identity: object) -> Iterator[Job]:
    """Resume what a run with the same `identity` left behind, and delete any other leftovers.

    The work is kept after a kill or a full disk, but not after bad input. No other job can
    write `output` during the block.
    """
    refuse_url(output)
    with ExitStack() as outer:
        if output is None:
            if spread.scheduler is not None:
                raise MeterpressError("--scheduler needs an output in a folder that workers share")
            output = Path(outer.enter_context(tempfile.TemporaryDirectory()), "job")
        outer.enter_context(naming_full_disk(output))
        outer.enter_context(locked(output))
        target = Path(output).parent.resolve() / Path(output).name
        home = target.with_name(f".{target.name}.partial")
        key = repr((version("meterpress"), spread.partition, identity))
        folder = home / hashlib.sha256(key.encode()).hexdigest()[:16]
        for stale in [*home.glob("*"), *folder.glob("unfinished-*")]:
            if stale != folder:
                shutil.rmtree(stale, ignore_errors=True)
        try:
            with ExitStack() as stack:
                yield Job(folder, spread, stack)
        except MeterpressError:
            shutil.rmtree(home, ignore_errors=True)
            raise
        shutil.rmtree(home, ignore_errors=True)


def _connect(address: str, stack: ExitStack) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise OSError("--scheduler needs Dask; in a clone, pip install '.[dask]'") from None
    try:
        client = stack.enter_context(Client(address, timeout=_TIMEOUT_S, set_as_default=False))
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from None
    _await_worker(client)
    return client


def _await_worker(client: Any) -> None:
    """Without one, Dask would keep the tasks waiting for ever."""
    try:
        client.wait_for_workers(1, timeout=_TIMEOUT_S)
    except TimeoutError:
        address = client.scheduler.address
        raise OSError(
            f"the Dask cluster at {address} has had no workers for {_TIMEOUT_S} s; start one with "
            f"'dask worker {address}', or leave --scheduler out, and run the same command again"
        ) from None
