"""The test bench's vectors: a few windows of each kind, before and after a new model is loaded."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from meterpress.quant.model import Model
from meterpress.rtl.ip.beats import BOUND_SHIFT, Asked, Beat, answers, packet
from meterpress.rtl.layout import Layout
from meterpress.rtl.store import load_image

# The shared core takes hundreds of cycles for a reading of an exact frame, and Icarus is slow.
_MOST_EXACT_READINGS = 16
_LOW, _HIGH = -(1 << 31), (1 << 31) - 1
_END_MARK = "f" * 19


@dataclass(frozen=True)
class Vectors:
    """The `image` is sent after `earlier_frames` packets, and then the readings from `reloaded`."""

    readings: list[Beat]
    image: list[Beat]
    frames: list[Beat]
    classes: list[Beat]
    reloaded: int
    earlier_frames: int

    @classmethod
    def of(cls, first: Layout, later: Layout) -> Self:
        """The core is loaded with `later` near the end. With ROM, that must equal `first`."""
        random, part = np.random.default_rng(0), first.model
        before, after = _odd_windows(part, random), _usual_windows(part, random)
        frames, classes = answers(part, before)
        later_frames, later_classes = answers(later.model, after)
        return cls(
            readings=before + after,
            image=[] if later.contents.options.rom else packet(load_image(later.contents)),
            frames=frames + later_frames,
            classes=classes + later_classes,
            reloaded=len(before),
            earlier_frames=sum(beat.last for beat in frames),
        )

    @property
    def _streams(self) -> dict[str, list[Beat]]:
        return {
            "s_axis": self.readings,
            "s_axis_image": self.image,
            "m_axis": self.frames,
            "m_axis_class": self.classes,
        }

    @property
    def ends(self) -> list[int]:
        """Where the readings, the image, the frames and the classes end in the file."""
        return list(accumulate(map(len, self._streams.values())))

    def as_text(self) -> str:
        """The file that `$readmemh` reads."""
        lines = ["// A beat a line: tlast_tid_tuser_tdata"]
        for port, beats in self._streams.items():
            lines.append(f"// {port}")
            lines += [f"{b.last:x}_{b.id:02x}_{b.user:08x}_{b.data:08x}" for b in beats]
        return "\n".join([*lines, "// The end", _END_MARK, ""])


def _load(count: int, random: np.random.Generator) -> list[int]:
    """Appliances that switch on above a base load."""
    switched_on = random.random(count // 3 + 1).repeat(3)[:count] ** 3
    return (900 * switched_on + random.integers(40, 70, count)).astype(int).tolist()


def _with_gaps(beats: list[Beat]) -> list[Beat]:
    """A missing reading holds junk, which the core must ignore."""
    return [
        beat._replace(data=_HIGH, user=beat.user | Asked.MISSING) if slot % 5 == 1 else beat
        for slot, beat in enumerate(beats)
    ]


def _usual_windows(model: Model, random: np.random.Generator) -> list[Beat]:
    """One of each kind that the core makes."""
    length, beats = model.grid.length, []
    if model.sketch:
        beats += packet(_load(length, random), id=1)
    if model.predictor:
        beats += packet(_load(min(length, _MOST_EXACT_READINGS), random), Asked.EXACT, id=2)
    return beats


def _odd_windows(model: Model, random: np.random.Generator) -> list[Beat]:
    """Extremes, gaps, bounds, an empty window, and each way to misplace `tlast`."""
    length = model.grid.length
    few = min(length, _MOST_EXACT_READINGS) // 2
    beats = packet([_LOW, _HIGH, -1], id=0xFF)
    beats += packet([_HIGH] * length, Asked.MISSING, id=3)
    beats += packet(_load(few + 1, random), id=4)[:-1]
    if model.predictor:
        bounded = Asked.EXACT | Asked.EXACT_TOTAL | 10 << BOUND_SHIFT
        beats += _with_gaps(packet(_load(few, random), bounded, id=5))
    if model.sketch:
        beats += _with_gaps(packet(_load(length, random), id=6))
        beats += packet(np.array(_load(2 * length, random)) * 50 - 9000, id=0x80)
    return beats
