"""Picks the components of a streamed sketch path for a budget, and sizes its queues."""

from dataclasses import dataclass

from meterpress.base.errors import MeterpressError
from meterpress.quant.model import Model
from meterpress.rtl.contents import Contents
from meterpress.rtl.dataflow.folding import parts
from meterpress.rtl.dataflow.plan import Plan, plan_network
from meterpress.rtl.sketch.fast.header import HEADER_CYCLES
from meterpress.rtl.sketch.fast.normaliser import FastNormaliser
from meterpress.rtl.sketch.fast.packer import FastPacker, Joiner
from meterpress.rtl.sketch.fast.softmax import FastSoftmax
from meterpress.rtl.sketch.normaliser import Normaliser
from meterpress.rtl.sketch.packer import Packer
from meterpress.rtl.sketch.softmax import Softmax

# More than the registers that a value passes on either side of a network.
_REGISTERS = 40


@dataclass(frozen=True, eq=False)
class SketchPlan:
    encoder: Plan
    classifier: Plan | None
    serial: frozenset[str]
    """Which of "normaliser", "packer" and "softmax" meet the budget in their smaller form."""
    cycles: int
    """The most from one window to the next, for any readings."""
    early: int
    """How many windows a header may wait for its latents."""
    late: int
    """How many windows a frame may wait for the results of the one before."""

    @property
    def networks(self) -> list[Plan]:
        return [self.encoder, self.classifier] if self.classifier else [self.encoder]

    @property
    def multipliers(self) -> int:
        return sum(each.multipliers for each in self.networks)

    @property
    def probes(self) -> int:
        return sum(each.probes for each in self.networks)


def _forms(model: Model) -> dict[str, tuple[int, int]]:
    """The cycles that each component takes for a window, in its serial form and its fast one."""
    length, sections = model.grid.length, len(model.sections)
    # The serial normaliser waits while the packer reads its header.
    normaliser = Normaliser.cycles(length, sections) + HEADER_CYCLES
    forms = {
        "normaliser": (normaliser, FastNormaliser.cycles(length)),
        "packer": (Packer.cycles(model), FastPacker.cycles(model)),
    }
    if model.classifier:
        # A reader may take a frame, pause for two cycles, and only then take the results.
        classes, reading = len(model.classifier.classes), Joiner.cycles(model) + 2
        forms["softmax"] = reading + Softmax.cycles(classes), reading + FastSoftmax.cycles(classes)
    return forms


def least_cycles(model: Model) -> int:
    """The smallest budget for a window that `plan_sketch` takes."""
    return max(fast for _, fast in _forms(model).values())


def plan_sketch(contents: Contents, model: Model, cycles: int) -> SketchPlan:
    """Plans a window every `cycles` cycles or sooner, and adds the networks to `contents`."""
    if cycles < (least := least_cycles(model)):
        raise MeterpressError(
            f"this model's sketch takes at least {least} cycles a window, not {cycles}; "
            f"give --cycles {least} or more"
        )
    networks = [plan_network(contents, "encoder", list(model.encoders.values()), cycles)]
    if model.classifier:
        networks.append(plan_network(contents, "classifier", [model.classifier.network], cycles))
    encoder, classifier = networks[0], networks[1] if model.classifier else None

    forms = _forms(model)
    serial = frozenset(name for name, (slow, _) in forms.items() if slow <= cycles)
    chosen = [slow if name in serial else fast for name, (slow, fast) in forms.items()]
    interval = max(*chosen, *(each.cycles for each in networks))
    early = parts(encoder.latency + _REGISTERS, interval) + 1
    late = parts(classifier.latency + _REGISTERS, interval) + 3 if classifier else 1
    return SketchPlan(encoder, classifier, serial, interval, early, late)
