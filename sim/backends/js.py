"""The generated JavaScript codec, in QuickJS or Node.js."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from meterpress.base import tools
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError
from meterpress.base.outputs import PathLike
from meterpress.codec.packets.blob import codec_of
from meterpress.codec.packets.layout import REGISTER_SIZES
from meterpress.codec.packets.server import Server
from meterpress.hls.js.script import MOST_BYTES, SCRIPT, identity_of, script_of
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model, to_bytes
from meterpress.sim.backends.base import Figures, Output, PacketDecoder
from meterpress.sim.compare import Mismatch
from meterpress.sim.packets.stimulus import Case, Result, Run
from meterpress.sim.packets.vectors import write_vectors

# The script's second model, which `verify` needs as much as the first.
_SECOND_MODEL = "also.safetensors"
_ENGINES = {"quickjs": "qjs", "node": "node"}
_MAIN = Path(__file__).parents[1] / "harness" / "js_main.js"
_RUN_FIELDS = (
    *("channel", "start", "end", "interval", "net", "maxError", "readings", "total"),
    *("startRegister", "endRegister", "registerSize", "wraps"),
)


@dataclass(frozen=True)
class Options:
    also: Model | PathLike | None = None


class JavaScript(PacketDecoder):
    options = Options
    simulators = tuple(_ENGINES)
    exact_readings = 10_000

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self._engine = simulator or _first_engine()
        script = (folder / SCRIPT).read_bytes()
        if len(script) > MOST_BYTES:
            raise Mismatch(f"{SCRIPT} has more than the {MOST_BYTES:,} bytes that a server takes")
        self._size, self._source = len(script), script.decode(errors="replace")
        self._milliseconds: list[int] = []
        if (folder / _SECOND_MODEL).exists():
            # It may be left from an earlier script.
            second = load_meter_model(folder / _SECOND_MODEL)
            if identity_of(second) in self._source and identity_of(second) != identity_of(model):
                self.models.append(second)

    @classmethod
    def generate(cls, model: Model, options: Options, folder: Path) -> None:
        models = [model] if options.also is None else [model, load_meter_model(options.also)]
        if len(set(map(identity_of, models))) < len(models):
            raise MeterpressError("both models send the same packets; leave --also out")
        # It refuses models whose packets cannot be told apart.
        Server(models)
        (folder / SCRIPT).write_text(script_of(models), newline="\n")
        for second in models[1:]:
            (folder / _SECOND_MODEL).write_bytes(to_bytes(second))
        write_vectors(model, folder)

    @staticmethod
    def estimates(folder: Path) -> Figures:
        return {"script_bytes": (folder / SCRIPT).stat().st_size}

    @staticmethod
    def sources(model: Model, folder: Path) -> set[str]:
        return {SCRIPT}

    def stages(self, variant: str) -> list[str]:
        unit = ["unit"] if any(each.grid.unit for each in self.models) else []
        return ["errors", "warnings", "model", *unit, *_RUN_FIELDS]

    def expected(self, result: Result) -> Output:
        if result.refusal:
            return _by_stage({"errors": [result.refusal.name.lower()]})
        model = self.models[result.model]
        data = {"model": identity_of(model), "runs": [_shown(model, run) for run in result.runs]}
        return _by_stage({"data": data | ({"unit": model.grid.unit} if model.grid.unit else {})})

    def decode(self, cases: Sequence[Case]) -> list[Output]:
        uplinks = [[list(each.payload), each.received] for each in cases]
        given = f"var SOURCE = {json.dumps(self._source)}, UPLINKS = {json.dumps(uplinks)};\n"
        (self.scratch / "main.js").write_text(given + _MAIN.read_text())
        printed = tools.run(_ENGINES[self._engine], "main.js", folder=self.scratch)
        try:
            rows = [json.loads(line) for line in printed.removesuffix("\n").split("\n")]
            self._milliseconds += [milliseconds for _, milliseconds in rows]
            return [_by_stage(output) for output, _ in rows]
        except (ValueError, TypeError, AttributeError) as error:
            raise Mismatch(f"{SCRIPT} gave what no server takes: {printed[:200]!r}") from error

    def figures(self) -> Figures:
        return {
            "ran_on": self._engine,
            "script_bytes": self._size,
            "median_ms_a_packet": statistics.median_high(self._milliseconds),
            "most_ms_a_packet": max(self._milliseconds),
        }


def _first_engine() -> str:
    for name, tool in _ENGINES.items():
        if tools.find(tool):
            return name
    raise MeterpressError("neither qjs nor node was found; install QuickJS or Node.js")


def _by_stage(output: dict[str, Any]) -> Output:
    """Each field of `decodeUplink`'s result, with its values in all the runs."""
    data = output.get("data", {})
    runs = data.get("runs", [])
    names = {name for run in runs for name in run}
    stages = {name: [run.get(name) for run in runs] for name in names}
    stages |= {name: each for name, each in data.items() if name != "runs"}
    # An error's first word is its kind.
    errors = [each.split(":")[0] for each in output.get("errors", [])]
    return stages | {"errors": errors, "warnings": output.get("warnings", [])}


def _shown(model: Model, run: Run) -> dict[str, Any]:
    """As docs/javascript.md describes it."""
    interval, size = codec_of(model).profile.interval, REGISTER_SIZES[run.size]

    def in_unit(counts: int | list[int]) -> Any:
        return to_values(np.array(counts, np.int64), model.grid.resolution).tolist()

    def time(slot: int) -> str:
        return datetime.fromtimestamp(slot * interval, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    lowest = -size // 2 if run.net and not run.size else 0
    shown = {
        "channel": run.channel,
        "start": time(run.start),
        "end": time(run.start + len(run.readings)),
        "interval": interval,
        "startRegister": in_unit((run.register - lowest) % size + lowest),
        "endRegister": in_unit((run.end_register - lowest) % size + lowest),
        "total": in_unit(sum(run.readings)),
        "net": bool(run.net),
        "maxError": in_unit(run.bound),
        "readings": in_unit(run.readings),
    }
    if run.size:
        shown |= {"registerSize": in_unit(size), "wraps": run.register // size}
    return shown
