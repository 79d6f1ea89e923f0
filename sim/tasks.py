"""What a meter can be asked to do: each task's stages, its cases and the reference's answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from meterpress.codec.exact.modes import WITH_TOTAL, encode_in_modes, fitted_bounds
from meterpress.quant.model import Model
from meterpress.quant.storage import model_hash
from meterpress.sim.compare import FRAME, NOTHING, Stages, main_stages, padded, reference_stages
from meterpress.sim.stimulus import Batch, exact_cases, synthetic_windows

EXACT_FRAME, FITTED_FRAME = "exact frame bytes", "fitted frame bytes"
# Only a core has these.
EXACT_SIZE, MODEL_ID, BUILD_ID = "exact_size", "model_id", "build_id as in design.json"
RELOADED = "frame bytes after loading another model"
# A fitted frame takes dozens of encodings, so fewer are compared than exact ones.
_EXACT_FRAMES_PER_FIT, _FEWEST_FITS = 100, 8
# Packet sizes, as shares of the lossless frame: two that need a search, one that is just enough,
# and one that nothing fits.
_PACKET_SHARES = 0.6, 0.4, 1, 0


@dataclass(frozen=True)
class Task:
    """`stages` is empty for a model that cannot do the task.

    `cases` selects its windows from the run's batches, given the number of exact frames allowed.
    """

    name: str
    stages: Callable[[Model], list[str]]
    cases: Callable[[Model, list[Batch], int], list[Batch]]
    reference: Callable[[Model, Batch], Stages]


def _sample(batches: list[Batch], most: int) -> list[Batch]:
    """At most `most` windows. Up to half are hard cases, which are the last batch."""
    parts = [batches[-1][: most // 2]]
    for batch in batches[:-1]:
        parts.append(batch[: most - sum(map(len, parts))])
    return [part for part in parts if len(part)]


def _exact_cases(model: Model, batches: list[Batch], most: int) -> list[Batch]:
    parts = _sample(batches, most)
    for index, part in enumerate(parts):
        counts, _, modes = exact_cases(model, (part.counts, part.missing), part.first)
        parts[index] = replace(part, counts=counts, modes=modes, setting="a bound of {}")
    return parts


def _exact_frames(model: Model, batch: Batch) -> Stages:
    frames = encode_in_modes(model, batch.counts, batch.missing, batch.modes)
    return {EXACT_FRAME: padded(frames.data, frames.sizes), EXACT_SIZE: frames.sizes[:, None]}


def _fit_cases(model: Model, batches: list[Batch], most: int) -> list[Batch]:
    parts = _sample(batches, max(most // _EXACT_FRAMES_PER_FIT, _FEWEST_FITS))
    for index, part in enumerate(parts):
        lossless = encode_in_modes(model, part.counts, part.missing, np.zeros(len(part), np.int64))
        limits = (lossless.sizes * np.resize(_PACKET_SHARES, len(part))).astype(np.int64)
        modes = limits | np.resize([WITH_TOTAL, 0], len(part))
        parts[index] = replace(part, modes=modes, setting="a limit of {} bytes")
    return parts


def _fitted_frames(model: Model, batch: Batch) -> Stages:
    """A window that fits its limit at no bound has no frame."""
    bounds = fitted_bounds(model, batch.counts, batch.missing, batch.modes)
    modes = bounds.clip(min=0) | batch.modes & WITH_TOTAL
    frames = _exact_frames(model, replace(batch, modes=modes))[EXACT_FRAME]
    return {FITTED_FRAME: np.where(bounds[:, None] >= 0, frames, NOTHING)}


def _one_window(model: Model, *_: object) -> list[Batch]:
    counts = synthetic_windows(model, 1, np.random.default_rng(0))
    return [Batch("synthetic windows", counts, np.zeros(counts.shape, np.bool_))]


def _call_results(model: Model, batch: Batch) -> Stages:
    """The rest of what the C headers promise, in the order of `run_calls` in c_main.c."""
    encoding_calls = (1 if model.sketch else 0) + (2 if model.predictor else 0)
    rows = {
        "METERPRESS_MODEL_ID": list(bytes.fromhex(model_hash(model)[:8])),
        "sizes for an empty window": [0] * encoding_calls,
        "results of meterpress_put": [0, 0] + [1] * model.grid.length,
    }
    if model.sketch:
        frames = reference_stages(model, batch.counts, batch.missing)[FRAME]
        rows["frame bytes with a NULL result"] = frames[0].tolist()
    if model.classifier:
        rows["class names"] = list("".join(f"{n}\0" for n in model.classifier.classes).encode())
    return {stage: np.array([row]) for stage, row in rows.items()}


def retagged(model: Model) -> Model:
    """Another model of the same shape, whose every frame differs."""
    return replace(model, tag=model.tag ^ 1)


def _port_results(model: Model, batch: Batch) -> Stages:
    """A core's ids, and its frame for a window after `retagged(model)` is loaded."""
    other = retagged(model)
    if model.sketch:
        reloaded = reference_stages(other, batch.counts, batch.missing)[FRAME]
    else:
        modes = np.array([model.predictor.bound if model.predictor else 0])
        reloaded = _exact_frames(other, replace(batch, modes=modes))[EXACT_FRAME]
    model_id = np.array([[int(model_hash(model)[:8], 16)]])
    return {MODEL_ID: model_id, BUILD_ID: np.array([[True]]), RELOADED: reloaded}


def _on_one_window(name: str, reference: Callable[[Model, Batch], Stages]) -> Task:
    return Task(name, lambda n: list(reference(n, *_one_window(n))), _one_window, reference)


SKETCH = Task(
    "sketch",
    lambda model: main_stages(model) if model.sketch else [],
    lambda model, batches, most: batches,
    lambda model, batch: reference_stages(model, batch.counts, batch.missing),
)
# The predictor network by itself, for the back ends that hold only networks.
PREDICTOR = replace(SKETCH, name="predictor", stages=lambda n: [] if n.sketch else main_stages(n))
EXACT = Task(
    "exact", lambda n: [EXACT_FRAME, EXACT_SIZE] if n.predictor else [], _exact_cases, _exact_frames
)
FIT = Task("fit", lambda n: [FITTED_FRAME] if n.predictor else [], _fit_cases, _fitted_frames)
CALLS, PORTS = _on_one_window("calls", _call_results), _on_one_window("ports", _port_results)
TASKS = SKETCH, PREDICTOR, EXACT, FIT, CALLS, PORTS
