"""The `generate` and `verify` jobs."""

import tempfile
from pathlib import Path
from typing import Any

from meterpress.base.account import accounted
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output, whole_files
from meterpress.base.prefixes import PREFIX
from meterpress.flows.data.loading import read_windows
from meterpress.flows.hardware.options import Design, GenerateOptions, NamedDesign, VerifyOptions
from meterpress.flows.hardware.prefixes import refuse_another_prefix, under_usual_names
from meterpress.quant.storage import load_meter_model, model_hash
from meterpress.readings.windows import Windows
from meterpress.rtl.design import read_settings
from meterpress.rtl.ip.files import write_ip
from meterpress.sim.backends import backend_called, choose_options
from meterpress.sim.compare import Mismatch
from meterpress.sim.manifest import Manifest
from meterpress.sim.stimulus import batches_for
from meterpress.sim.verification import compare_stages


@takes(GenerateOptions)
def generate(options: GenerateOptions) -> Summary:
    """Write the meter's side of a model into a folder: Verilog, C, or a project for another tool.

    Example:
        print(meterpress.generate("model.safetensors", "firmware", target="c")["files"])
    """
    target, output = options.target, options.output
    backend, loaded = backend_called(target), load_meter_model(options.model)
    chosen = choose_options(target, options.changed(NamedDesign))
    if not backend.has_sources:
        raise MeterpressError(f"{target} has no sources of its own; use --target qonnx")
    refuse_another_prefix(target, Path(output), options.prefix or PREFIX)
    with whole_files(output) as scratch:
        backend.generate(loaded, chosen, scratch)
        if target == "rtl":
            write_ip(loaded, read_settings(scratch)[0], scratch)
        Manifest.record(target, loaded, scratch)
        files, figures = sorted(path.name for path in scratch.iterdir()), backend.estimates(scratch)
    return {"target": target, "folder": str(output), "files": files, **figures}


@takes(VerifyOptions)
@accounted
def verify(options: VerifyOptions) -> Summary:
    """Compare a back end with the Python reference, bit for bit. A difference raises `Mismatch`.

    With `design`, that folder is checked as it stands: its sources by what they compute, and its
    other files against its manifest. Without it, the sources are generated first.

    Example:
        meterpress.verify("model.safetensors", target="c", design="firmware", data="readings.csv")
    """
    target, design, data, waveform = options.target, options.design, options.data, options.waveform
    simulator, exact_frames = options.simulator, options.exact_frames
    kind, loaded = backend_called(target), load_meter_model(options.model)
    chosen = choose_options(target, named := options.changed(Design))
    if design is not None and not kind.has_sources:
        raise MeterpressError(f"{target} has no sources, so it takes no --design")
    if design is not None and named:
        flag = min(named).replace("_", "-")
        raise MeterpressError(f"--design checks sources as they stand; leave --{flag} out")
    if simulator not in (None, *kind.simulators):
        known = f"one of {', '.join(kind.simulators)}" if kind.simulators else "left out"
        raise MeterpressError(f"for --target {target}, --simulator must be {known}")
    if waveform is not None and target != "rtl":
        raise MeterpressError("only --target rtl has a waveform")
    check_output(waveform, options.model, data)
    if data is not None and not isinstance(data, Windows):
        data = read_windows(data, loaded.grid, options.reading)

    def compare(folder: Path) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as scratch:
            backend = kind(loaded, folder, Path(scratch), simulator)
            batches = batches_for(loaded, data)
            figures = compare_stages(backend, target, batches, exact_frames, waveform)
        return {"target": target, **figures}

    if design is None:
        with tempfile.TemporaryDirectory() as name:
            kind.generate(loaded, chosen, Path(name))
            return compare(Path(name))

    manifest = Manifest.read(target, folder := Path(design))
    changed, unchecked = manifest.changed(folder), manifest.built_elsewhere(folder)
    with under_usual_names(manifest, loaded, folder) as (usual, renaming):
        try:
            # With --exact-frames 0 part of the sources never runs, so no edit can be accepted.
            simulated = kind.sources(loaded, usual) if changed and exact_frames != 0 else set()
            if fixed := [name for name in changed if renaming.text(name) not in simulated]:
                raise Mismatch(
                    f"{fixed[0]} is not simulated, so it must stay as written; restore it"
                )
            result = compare(usual)
        except Exception as error:
            # A damaged source makes each tool fail in its own way, and few of them name the file.
            if changed:
                cause = renaming.text(str(error))
                raise Mismatch(f"{cause}\nChanged in {folder}: {', '.join(changed)}") from error
            raise
    if manifest.model != model_hash(loaded):
        raise Mismatch(f"{folder} was written for another model, {manifest.model[:8]}")
    return result | {"edited": changed, "not_compared": result["not_compared"] + unchecked}
