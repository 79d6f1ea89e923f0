"""What goes to the host beside a bitstream: the driver, and a model's package for it."""

import re
from pathlib import Path

import numpy as np

from meterpress.codec.coding import classify, encode
from meterpress.codec.exact.modes import WITH_TOTAL, encode_in_modes
from meterpress.quant.model import Model
from meterpress.rtl.contents import Options, part_in_core
from meterpress.rtl.layout import core_contents
from meterpress.rtl.store import load_image

PACKAGE = "model.npz"
_MODES = 0, 7 | WITH_TOTAL, 1000


def write_driver(folder: Path) -> None:
    """Writes driver.py with protocol.py in place of its import, so that it stands alone."""
    here = Path(__file__).parent
    protocol = (here / "bus" / "protocol.py").read_text().split('"""', 2)[2].strip()
    imported = r"from meterpress\.boards\.bus\.protocol import \([^)]*\)"
    text = re.sub(imported, lambda _: protocol, (here / "driver.py").read_text())
    (folder / "driver.py").write_text(text)


def expected_replies(model: Model, counts: np.ndarray, missing: np.ndarray) -> list[bytes]:
    frames = encode(model, counts, missing, sketch=True)
    if model.classifier is None:
        return list(frames)
    results = np.column_stack(classify(model, frames)).astype(np.uint8)
    return [frame + result.tobytes() for frame, result in zip(frames, results, strict=True)]


def write_package(
    model: Model, options: Options, vectors: tuple[np.ndarray, np.ndarray], baud: int, path: Path
) -> None:
    """Writes the ids, the self-test's vectors and, unless the design is ROM, the load image."""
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
        )
