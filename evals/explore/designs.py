"""A design (a model with hardware options), as estimated and as built; the Pareto front."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import le
from pathlib import Path
from typing import Any, Self

from meterpress.base.outputs import whole_file
from meterpress.boards.board import DoesNotFit
from meterpress.boards.definitions import board_called
from meterpress.boards.toolchains.vivado import VivadoMissing
from meterpress.evals.explore.estimates import Estimate, estimate
from meterpress.flows.hardware.bitstreams import bitstream
from meterpress.flows.hardware.verification import verify
from meterpress.quant.model import Model
from meterpress.readings.windows import Windows
from meterpress.rtl.contents import Options

_RESULT = "confirmed.json"
_EXACT_FRAMES = 20


@dataclass(frozen=True)
class Design:
    """`built` has what `bitstream` and `verify` gave, or why the build `failed`."""

    model_name: str
    model: Model
    options: Options
    board: str
    estimate: Estimate
    built: dict[str, Any] | None = None

    @classmethod
    def of(cls, model_name: str, model: Model, options: Options, board: str) -> Self:
        return cls(model_name, model, options, board, estimate(model, options, board))

    @property
    def name(self) -> str:
        [(option, value)] = self.options.speed.items()
        return f"{self.model_name}-{option}{value}" + ("-rom" if self.options.rom else "")

    @property
    def frame_bytes(self) -> float:
        """Of a sketch or, for a model without one, the mean of the held-out exact frames."""
        if self.model.sketch:
            return self.model.framing.size
        return round(float(self.model.training["held_out"]["bytes_of_exact_frames"]), 2)

    @property
    def error(self) -> float:
        return float(self.model.training["held_out"].get("relative_rmse") or 0)

    @property
    def accuracy(self) -> float | None:
        return self.model.training["held_out"].get("accuracy")

    @property
    def failed(self) -> bool:
        return "failed" in (self.built or {})

    @property
    def size(self) -> Estimate:
        """As built if it was, and otherwise as estimated."""
        if self.built is None or self.failed:
            return self.estimate
        report = self.built["report"]
        cycles = "cycles_a_frame" if self.model.sketch else "cycles_an_exact_reading"
        return Estimate(
            report.get("logic_cells", report.get("luts")),
            report.get("block_rams", report.get("block_rams_18k")),
            self.built["verified"][cycles],
        )

    @property
    def readings_a_second(self) -> int:
        """At the board's own clock, if its link keeps up."""
        readings = self.model.grid.length if self.model.sketch else 1
        return round(board_called(self.board).clock_hz * readings / self.size.cycles)

    def confirmed(self, unseen: Windows, folder: Path) -> Self:
        """This design, built and verified in its own folder. An earlier run's result is reused."""
        own = folder / "designs" / self.name
        if not (own / _RESULT).exists():
            result = self._build(unseen, own)
            with whole_file(own / _RESULT) as path:
                path.write_text(json.dumps(result))
        return replace(self, built=json.loads((own / _RESULT).read_text()))

    def _build(self, unseen: Windows, folder: Path) -> dict[str, Any]:
        options: dict[str, Any] = {"rom": self.options.rom, "sketch_only": self.options.sketch_only}
        try:
            report = bitstream(
                self.model, folder, board=self.board, **options, **self.options.speed
            )
        except VivadoMissing as missing:
            report = missing.result
        except DoesNotFit as error:
            return {"failed": str(error)}
        verified = verify(self.model, design=folder, data=unseen, exact_frames=_EXACT_FRAMES)
        return {"report": report, "verified": verified}

    def row(self) -> dict[str, Any]:
        figures = "estimated" if self.built is None else self.built.get("failed")
        sketch = self.model.sketch
        return {
            "model": self.model_name,
            "bytes": self.frame_bytes,
            **({"latents": len(sketch.levels)} if sketch else {}),
            "lanes": self.options.speed.get("lanes"),
            "budget": self.options.cycles,
            "rom": self.options.rom,
            **({"relative_rmse": self.error} if sketch else {}),
            **({} if self.accuracy is None else {"accuracy": self.accuracy}),
            **vars(self.size),
            "readings_a_second": self.readings_a_second,
            "figures": figures or (self.built or {})["report"]["figures"],
        }


@dataclass(frozen=True)
class Limits:
    logic: float
    block_rams: float
    cycles: float

    def allow(self, design: Design) -> bool:
        size = design.size
        return not design.failed and all(getattr(size, n) <= most for n, most in vars(self).items())


@dataclass(frozen=True)
class Outcome:
    """The designs of one kind, for sketches or for exact frames. `default` is among them."""

    designs: list[Design]
    default: Design
    limits: Limits

    @cached_property
    def allowed(self) -> list[Design]:
        return list(filter(self.limits.allow, self.designs))

    @cached_property
    def front(self) -> list[Design]:
        return pareto(self.allowed)

    @property
    def built(self) -> list[Design]:
        return [each for each in self.designs if each.built]


def pareto(designs: Sequence[Design]) -> list[Design]:
    """The designs that no other dominates in bytes, error, accuracy, logic, memory and cycles.

    A design with loadable weights is never beaten by one in ROM.
    """
    costs = [
        (
            *(each.frame_bytes, each.error, -(each.accuracy or 0)),
            *(each.size.logic, each.size.block_rams, each.size.cycles, each.options.rom),
        )
        for each in designs
    ]
    kept = [
        (own, design)
        for own, design in zip(costs, designs, strict=True)
        if not any(other != own and all(map(le, other, own, strict=True)) for other in costs)
    ]
    return [design for _, design in sorted(kept, key=lambda pair: pair[0])]
