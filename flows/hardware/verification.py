"""The `generate` and `verify` jobs."""

import tempfile
from pathlib import Path
from typing import Any

from meterpress.base.account import accounted
from meterpress.base.errors import MeterpressError
from meterpress.base.outputs import PathLike, check_output, whole_files
from meterpress.flows.data.loading import read_windows
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model, model_hash
from meterpress.readings.formats.files import Source
from meterpress.readings.options import Reading
from meterpress.readings.windows import Windows
from meterpress.sim.backends import backend_called, choose_options, given
from meterpress.sim.compare import Mismatch
from meterpress.sim.manifest import Manifest
from meterpress.sim.stimulus import batches_for
from meterpress.sim.verification import compare_stages


def generate(
    model: Model | PathLike, output: PathLike, *, target: str = "rtl", **options: Any
) -> dict[str, Any]:
    """Write the meter's side of a model into a folder.

    `options` are the target's own: `lanes` and `rom` for rtl, `reuse` for hls4ml and qkeras, and
    `cycles` for finn.
    """
    backend, loaded = backend_called(target), load_meter_model(model)
    chosen = choose_options(target, options)
    if not backend.has_sources:
        raise MeterpressError(f"{target} has no sources of its own; use --target qonnx")
    with whole_files(output) as scratch:
        backend.generate(loaded, chosen, scratch)
        Manifest.record(target, loaded, scratch)
        files, figures = sorted(path.name for path in scratch.iterdir()), backend.estimates(scratch)
    return {"target": target, "folder": str(output), "files": files, **figures}


@accounted
def verify(
    model: Model | PathLike,
    *,
    target: str = "rtl",
    design: PathLike | None = None,
    data: Source | Windows | None = None,
    simulator: str | None = None,
    waveform: PathLike | None = None,
    exact_frames: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Compare a back end with the reference on `data` and on hard cases; raises `Mismatch`.

    With `design`, that folder is checked as it stands: its sources by what they compute, and its
    other files against its manifest. Without it the sources are generated with `options`.
    """
    kind, loaded, reading = backend_called(target), load_meter_model(model), Reading.take(options)
    chosen = choose_options(target, options)
    if design is not None and not kind.has_sources:
        raise MeterpressError(f"{target} has no sources, so it takes no --design")
    if design is not None and (named := given(options)):
        raise MeterpressError(f"--design checks sources as they stand; leave --{min(named)} out")
    if simulator not in (None, *kind.simulators):
        known = f"one of {', '.join(kind.simulators)}" if kind.simulators else "left out"
        raise MeterpressError(f"for --target {target}, --simulator must be {known}")
    if waveform is not None and target != "rtl":
        raise MeterpressError("only --target rtl has a waveform")
    if exact_frames is not None and exact_frames < 0:
        raise MeterpressError(f"--exact-frames must be 0 or more, not {exact_frames}")
    check_output(waveform, model, data)
    if data is not None and not isinstance(data, Windows):
        data = read_windows(data, loaded.grid, reading)

    def compare(folder: Path) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as scratch:
            backend, batches = (
                kind(loaded, folder, Path(scratch), simulator),
                batches_for(loaded, data),
            )
            return {"target": target} | compare_stages(
                backend, target, batches, exact_frames, waveform
            )

    if design is None:
        with tempfile.TemporaryDirectory() as name:
            kind.generate(loaded, chosen, Path(name))
            return compare(Path(name))

    manifest = Manifest.read(target, folder := Path(design))
    changed, unchecked = manifest.changed(folder), manifest.built_elsewhere(folder)
    try:
        # With exact frames left out, running the sources says too little about an edit.
        simulated = kind.sources(loaded, folder) if changed and exact_frames != 0 else set()
        if fixed := [name for name in changed if name not in simulated]:
            raise Mismatch(f"{fixed[0]} is not simulated, so it must stay as written; restore it")
        result = compare(folder)
    except Exception as error:
        # A damaged source makes each tool fail in its own way, and few of them name the file.
        if changed:
            raise Mismatch(f"{error}\nChanged in {folder}: {', '.join(changed)}") from error
        raise
    if manifest.model != model_hash(loaded):
        raise Mismatch(f"{folder} was written for another model, {manifest.model[:8]}")
    return result | {"edited": changed, "not_compared": result["not_compared"] + unchecked}
