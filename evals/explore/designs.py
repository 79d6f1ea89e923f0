"""A design (a model with hardware options), as estimated and as built; the Pareto front."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import le
from pathlib import Path
from typing import Any, Self

from meterpress.base.outputs import whole_file
from meterpress.boards.board import DoesNotFit
from meterpress.boards.toolchains.vivado import VivadoMissing
from meterpress.evals.explore.estimates import Estimate
from meterpress.flows.hardware.bitstreams import bitstream
from meterpress.flows.hardware.verification import verify
from meterpress.quant.model import Model
from meterpress.rtl.contents import Options

_RESULT = "confirmed.json"
_EXACT_FRAMES = 20


@dataclass(frozen=True)
class Design:
    """`built` has what `bitstream` and `verify` gave, or why the build `failed`."""

    model_name: str
    model: Model
    options: Options
    estimate: Estimate
    built: dict[str, Any] | None = None

    @property
    def name(self) -> str:
        return f"{self.model_name}-lanes{self.options.lanes}" + ("-rom" if self.options.rom else "")

    @property
    def error(self) -> float:
        return float(self.model.training["held_out"]["relative_rmse"] or 0)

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
        return Estimate(
            report.get("logic_cells", report.get("luts")),
            report.get("block_rams", report.get("block_rams_18k")),
            self.built["verified"]["cycles_a_frame"],
        )

    def confirmed(self, board: str, folder: Path) -> Self:
        """This design, built and verified in its own folder. An earlier run's result is reused."""
        own = folder / "designs" / self.name
        if not (own / _RESULT).exists():
            result = self._build(board, own)
            with whole_file(own / _RESULT) as path:
                path.write_text(json.dumps(result))
        return replace(self, built=json.loads((own / _RESULT).read_text()))

    def _build(self, board: str, folder: Path) -> dict[str, Any]:
        options = {name: getattr(self.options, name) for name in ("lanes", "rom", "sketch_only")}
        try:
            report = bitstream(self.model, folder, board=board, **options)
        except VivadoMissing as missing:
            report = missing.result
        except DoesNotFit as error:
            return {"failed": str(error)}
        verified = verify(self.model, design=folder, exact_frames=_EXACT_FRAMES)
        return {"report": report, "verified": verified}

    def row(self) -> dict[str, Any]:
        figures = "estimated" if self.built is None else self.built.get("failed")
        return {
            "model": self.model_name,
            "bytes": self.model.framing.size,
            "latents": len(self.model.required_sketch.levels),
            "lanes": self.options.lanes,
            "rom": self.options.rom,
            "relative_rmse": self.error,
            **({} if self.accuracy is None else {"accuracy": self.accuracy}),
            **vars(self.size),
            "figures": figures or (self.built or {})["report"]["figures"],
        }


def pareto(designs: Sequence[Design]) -> list[Design]:
    """The designs that no other dominates in bytes, error, accuracy, logic and memory.

    A design with loadable weights is never beaten by one in ROM.
    """
    costs = [
        (
            *(each.model.framing.size, each.error, -(each.accuracy or 0)),
            *(each.size.logic, each.size.block_rams, each.options.rom),
        )
        for each in designs
    ]
    kept = [
        (own, design)
        for own, design in zip(costs, designs, strict=True)
        if not any(other != own and all(map(le, other, own, strict=True)) for other in costs)
    ]
    return [design for _, design in sorted(kept, key=lambda pair: pair[0])]
