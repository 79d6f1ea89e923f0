"""Folds each layer of a network to a budget of cycles, and sizes the buffers between them."""

from collections.abc import Sequence
from dataclasses import dataclass

from meterpress.base.errors import MeterpressError
from meterpress.quant.layers import Network
from meterpress.rtl.contents import Contents
from meterpress.rtl.dataflow.booth import BoothProducts
from meterpress.rtl.dataflow.dsp import DspProducts
from meterpress.rtl.dataflow.folding import Folding, Task, fold, parts
from meterpress.rtl.dataflow.layer import Timing
from meterpress.rtl.dataflow.tables import add_layer

# The cycles that a value takes through a buffer's registers, or a credit on its way back.
_HANDOVER = 3


@dataclass(frozen=True, eq=False)
class Plan:
    """A network's foldings, and the values a beat at its input and output."""

    name: str
    foldings: Sequence[Folding]
    beats: tuple[int, int]

    @property
    def multipliers(self) -> int:
        return sum(each.rows * each.lanes for each in self.foldings)

    @property
    def cycles(self) -> int:
        """From one run to the next, if inputs are always offered and outputs always taken."""
        return max(self._input_beats, *(each.cycles for each in self.foldings))

    @property
    def latency(self) -> int:
        """At most, from a run's first input to its last output, at up to one run in `cycles`."""
        return self._input_beats + sum(map(_stay, self.foldings)) + _HANDOVER

    @property
    def probes(self) -> int:
        """The probe's lanes: those of each layer in turn, one for each value it gives a cycle."""
        return sum(each.task.outflow for each in self.foldings)

    @property
    def slots(self) -> list[int]:
        """For the buffer before each layer and the one after the last, the runs that it holds.

        A run has its slot from when its writer starts until its reader has finished. Whatever is
        outside the network may take a whole interval to write or read.
        """
        writing = [self.cycles, *map(_stay, self.foldings)]
        reading = [2 * each.flush + each.steps + 2 * _HANDOVER for each in self.foldings]
        reading.append(self.cycles // 2 + _HANDOVER)
        return [parts(sum(both), self.cycles) for both in zip(writing, reading, strict=True)]

    def layer_name(self, index: int) -> str:
        return f"{self.name}{index}"

    @property
    def _input_beats(self) -> int:
        return parts(self.foldings[0].task.layer.inputs, self.beats[0])


def _stay(folding: Folding) -> int:
    """At most, from when a layer has a run's inputs until it has passed on the outputs."""
    return folding.flush + folding.steps + Timing(folding).output + folding.turns + _HANDOVER


def plan_network(
    contents: Contents,
    name: str,
    banks: Sequence[Network],
    cycles: int,
    beats: tuple[int, int] = (1, 1),
) -> Plan:
    """Plans a run every `cycles` cycles or sooner, and adds its tables to `contents`.

    `banks` has one network, or one for each section.
    """
    sizes = banks[0].sizes
    least = max(parts(sizes[0], beats[0]), parts(sizes[-1], beats[1]))
    if cycles < least:
        raise MeterpressError(
            f"the {name} needs {least} cycles to move its {sizes[0]} inputs and {sizes[-1]} "
            f"outputs, and the budget leaves it {cycles}"
        )
    flows = [beats[0], *(parts(size, cycles) for size in sizes[1:])]
    while beats[1] % flows[-1]:
        flows[-1] += 1
    products = DspProducts if contents.options.dsps else BoothProducts
    by_layer = zip(*(each.layers for each in banks), strict=True)
    foldings = [
        fold(Task(layers, contents.options.rom, products, cycles, *flows[index : index + 2]))
        for index, layers in enumerate(by_layer)
    ]
    plan = Plan(name, foldings, beats)
    for index, folding in enumerate(foldings):
        add_layer(contents, plan.layer_name(index), folding)
    contents.shape[-1] += f", the last of the {name}"
    return plan
