"""What a meter can be asked to do: each task's stages, its cases and the reference's answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from meterpress.base.arrays import Integers
from meterpress.codec.coding import decode_checked
from meterpress.codec.exact.lattice import HELD_BITS
from meterpress.codec.exact.modes import WITH_TOTAL, encode_in_modes, fitted_bounds
from meterpress.codec.exact.prediction import Context
from meterpress.quant.exact.spec import SYMBOLS
from meterpress.quant.model import Model
from meterpress.quant.storage import model_hash
from meterpress.sim.compare import FRAME, NOTHING, Stages, main_stages, padded, reference_stages
from meterpress.sim.stimulus import Action, Batch, exact_cases, synthetic_windows

EXACT_FRAME, FITTED_FRAME = "exact frame bytes", "fitted frame bytes"
CONTEXT_FRAME, KEPT = "frame bytes with context", "readings in the context"
# Stands for an unknown reading in the context.
UNKNOWN = -(1 << 31)
# Only a core has these.
EXACT_SIZE, MODEL_ID, BUILD_ID = "exact_size", "model_id", "build_id as in design.json"
RELOADED = "frame bytes after loading another model"
# A fitted frame takes several encodings, so fewer are compared than exact ones.
_EXACT_FRAMES_PER_FIT, _FEWEST_FITS = 10, 8
# With context, these shares of the windows are fitted, and are lost.
_EXACT_FRAMES_PER_CONTEXT, _FEWEST_WITH_CONTEXT, _FITTED, _LOST = 3, 12, 0.25, 0.15
# The context is emptied when it has been full for this many windows.
_FULL_WINDOWS = 8
# Packet sizes, as shares of the lossless frame: two that need a search, one that is just enough,
# and one that nothing fits.
_PACKET_SHARES = 0.6, 0.4, 1, 0
_READINGS_PER_PART = 8192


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


def _exact_parts(model: Model, batches: list[Batch], most: int) -> list[Batch]:
    """Exact frames are slow in RTL, so they come in parts that every processor can share."""
    size = -(-_READINGS_PER_PART // model.grid.length)
    return [part for each in _exact_cases(model, batches, most) for part in each.in_parts(size)]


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


def _context_cases(model: Model, batches: list[Batch], most: int) -> list[Batch]:
    """Series of windows in their order, each of which starts with no context."""
    parts = _exact_cases(
        model, batches, max(most // _EXACT_FRAMES_PER_CONTEXT, _FEWEST_WITH_CONTEXT)
    )
    series = context_depth(model) // model.grid.length + _FULL_WINDOWS
    for index, part in enumerate(parts):
        random = np.random.default_rng(part.first)
        fitted, lost = random.random((2, len(part))) < [[_FITTED], [_LOST]]
        first = np.arange(len(part)) % series == 0
        actions = first * Action.FORGET | fitted * Action.FIT | lost * Action.LOSE
        lossless = encode_in_modes(model, part.counts, part.missing, np.zeros(len(part), np.int64))
        limits = (lossless.sizes * random.uniform(0.2, 1, len(part))).astype(np.int64)
        modes = np.where(fitted, limits | part.modes & WITH_TOTAL, part.modes)
        parts[index] = replace(part, modes=modes, actions=actions, setting="a bound or size of {}")
    return parts


def context_depth(model: Model) -> int:
    return model.predictor.spec.depth(model.grid.length) if model.predictor else 0


def _frames_with_context(model: Model, batch: Batch) -> Stages:
    """The context is what the host decodes. The series run side by side, a window at a time."""
    length, starts = model.grid.length, np.flatnonzero(batch.actions & Action.FORGET)
    ends, frames = np.append(starts[1:], len(batch)), [b""] * len(batch)
    shape = len(starts), context_depth(model)
    earlier = Context(np.zeros(shape, np.int64), np.ones(shape, np.bool_))
    decoded, unknown = np.zeros(batch.counts.shape, np.int64), np.ones_like(batch.missing)
    for place in range((ends - starts).max()):
        series = np.flatnonzero(starts + place < ends)
        rows, context = starts[series] + place, earlier.of(series)
        counts, missing, modes = batch.counts[rows], batch.missing[rows], batch.modes[rows]
        bounds, fitted = modes % WITH_TOTAL, batch.actions[rows] & Action.FIT > 0
        asked = counts[fitted], missing[fitted], modes[fitted], context.of(fitted)
        bounds[fitted] = fitted_bounds(model, *asked)
        modes = bounds.clip(min=0) | modes & WITH_TOTAL
        made = encode_in_modes(model, counts, missing, modes, context)
        for number in np.flatnonzero(bounds >= 0).tolist():
            frames[rows[number]] = made[number]
        seen = decode_checked(model, made, context=context)
        lost = (bounds < 0) | (batch.actions[rows] & Action.LOSE > 0)
        decoded[rows], unknown[rows] = seen.counts, seen.missing | lost[:, None]
        earlier.counts[series] = np.hstack([context.counts[:, length:], decoded[rows]])
        earlier.missing[series] = np.hstack([context.missing[:, length:], unknown[rows]])
    data, sizes = np.frombuffer(b"".join(frames), np.uint8), np.array(list(map(len, frames)))
    return {CONTEXT_FRAME: padded(data, sizes), KEPT: np.where(unknown, UNKNOWN, _kept(decoded))}


def _kept(counts: Integers) -> Integers:
    """Large readings keep only their top bits."""
    sizes = np.abs(counts).clip(max=(1 << 31) - 1)
    dropped = np.where(sizes < SYMBOLS, 0, np.frexp(sizes)[1] - HELD_BITS)
    return np.asarray(np.sign(counts) * (sizes >> dropped << dropped))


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
    "exact", lambda n: [EXACT_FRAME, EXACT_SIZE] if n.predictor else [], _exact_parts, _exact_frames
)
FIT = Task("fit", lambda n: [FITTED_FRAME] if n.predictor else [], _fit_cases, _fitted_frames)
CONTEXT = Task(
    "context",
    lambda model: [CONTEXT_FRAME, KEPT] if model.predictor else [],
    _context_cases,
    _frames_with_context,
)
CALLS, PORTS = _on_one_window("calls", _call_results), _on_one_window("ports", _port_results)
TASKS = SKETCH, PREDICTOR, EXACT, FIT, CONTEXT, CALLS, PORTS
