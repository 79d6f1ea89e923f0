"""What goes to the host beside a bitstream: the driver, and a model's package for it."""

import ast
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from meterpress.codec.coding import classify, encode
from meterpress.codec.exact.modes import WITH_TOTAL, encode_in_modes
from meterpress.hls.c.sources import write_sources
from meterpress.quant.model import Model
from meterpress.rtl.contents import Options, part_in_core
from meterpress.rtl.layout import core_contents
from meterpress.rtl.store import load_image

PACKAGE = "model.npz"
_MODES = 0, 7 | WITH_TOTAL, 1000
_BOARDS = Path(__file__).parent
_DRIVER = _BOARDS / "driver"
# Each imports only from those before it.
_DRIVER_PARTS = (
    "results",
    "link",
    "registers",
    "dma",
    "serial_line",
    "processor",
    "encoder",
    "__main__",
)


def write_driver(folder: Path) -> None:
    """Writes the files of `driver/`, after the protocol, as one that stands alone."""
    parts = [_BOARDS / "bus/protocol.py", *(_DRIVER / f"{name}.py" for name in _DRIVER_PARTS)]
    modules, names, sections = set[str](), defaultdict[str, set[str]](set), []
    for part in parts:
        tree = ast.parse(text := part.read_text())
        imports = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
        for each in imports:
            if isinstance(each, ast.Import):
                modules.add(ast.unparse(each))
            elif each.module and not each.module.startswith("meterpress."):
                names[each.module].update(map(ast.unparse, each.names))
        code = "\n".join(text.splitlines()[imports[-1].end_lineno :]).strip()
        sections.append(f"# ---- {ast.get_docstring(tree)}\n\n{code}")
    # These come first, since `__future__` must.
    lines = [f"from {name} import {', '.join(sorted(names[name]))}" for name in sorted(names)]
    heading = "\n".join([(_DRIVER / "__init__.py").read_text(), *lines, *sorted(modules)])
    (folder / "driver.py").write_text("\n\n\n".join([heading, *sections]) + "\n")


def expected_replies(model: Model, counts: np.ndarray, missing: np.ndarray) -> list[bytes]:
    frames = encode(model, counts, missing, sketch=True)
    if model.classifier is None:
        return list(frames)
    results = np.column_stack(classify(model, frames)).astype(np.uint8)
    return [frame + result.tobytes() for frame, result in zip(frames, results, strict=True)]


def write_package(
    model: Model, options: Options, vectors: tuple[np.ndarray, np.ndarray], baud: int, path: Path
) -> None:
    """Writes the ids, the self-test's vectors, the C and, unless the design is ROM, the image."""
    contents, model = core_contents(model, options), part_in_core(model, options)
    counts, missing = vectors
    # Beside sketches, the self-test makes exact frames of the first few vectors only.
    modes = np.array(_MODES if contents.exact else [], np.int64)
    if model.sketch is None:
        modes = np.tile(modes, 3)
        counts, missing = counts[: len(modes)], missing[: len(modes)]
    replies = expected_replies(model, counts, missing) if model.sketch else []
    exact = encode_in_modes(model, counts[: len(modes)], missing[: len(modes)], modes)
    with path.open("wb") as file:
        np.savez_compressed(
            file,
            build_id=contents.build_id,
            model_id=contents.model_id,
            sketch_bytes=model.framing.size if model.sketch else 0,
            baud=baud,
            classes=np.array(model.classifier.classes if model.classifier else [], str),
            image=np.frombuffer(b"" if options.rom else load_image(contents), np.uint8),
            counts=counts,
            missing=missing,
            modes=modes,
            exact_frames=exact.data,
            replies=np.frombuffer(b"".join(replies), np.uint8),
            **_c_files(model),
        )


def _c_files(model: Model) -> dict[str, Any]:
    """What the driver compiles to run the model on the processor: each file's bytes, by name."""
    with tempfile.TemporaryDirectory() as scratch:
        write_sources(model, Path(scratch))
        paths = [*sorted(Path(scratch).iterdir()), _DRIVER / "replies.c"]
        return {
            each.name: np.fromfile(each, np.uint8) for each in paths if each.name != "example.c"
        }
