"""A Dask scheduler and one-core workers, as processes on the loopback interface."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "OMP_NUM_THREADS"), "1")
_LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@contextmanager
def dask_cluster(workers: int, folder: Path) -> Iterator[tuple[str, list[subprocess.Popen[bytes]]]]:
    """The scheduler's address, and the workers."""
    from distributed import Client

    folder.mkdir(parents=True, exist_ok=True)
    (found := folder.resolve() / "scheduler.json").unlink(missing_ok=True)
    with ExitStack() as stack:

        def start(*arguments: object) -> subprocess.Popen[bytes]:
            line = [sys.executable, "-m", "dask", *map(str, arguments), *_LOOPBACK]
            log = stack.enter_context((folder / "log").open("ab"))
            process = subprocess.Popen(line, cwd=folder, env=os.environ | _ONE_THREAD, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", 0, "--scheduler-file", found)
        while not (found.exists() and found.read_text().rstrip().endswith("}")):
            if scheduler.poll() is not None:
                raise RuntimeError(f"the scheduler did not start; see {folder / 'log'}")
            time.sleep(0.05)
        address = json.loads(found.read_text())["address"]
        started = [start("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(workers)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address, started
