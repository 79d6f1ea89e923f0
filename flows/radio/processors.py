"""A meter's processor: the instructions that its work takes, and their energy."""

from dataclasses import astuple, dataclass, replace
from operator import mul

from meterpress.codec.exact.coding import predictor_of
from meterpress.codec.packets.acknowledgements import ACKNOWLEDGEMENT
from meterpress.codec.packets.encoder import Offer
from meterpress.flows.radio.radios import VOLTS, Constant
from meterpress.quant.model import Model

_FITTED = "fitted to the generated C at -O2, on an emulator"
# For each field of `Work`.
_STEPS = (
    "to push a value",
    "to try a run",
    "to plan a reading",
    "more within a bound",
    "to code a reading",
    "more with a context",
    "to check an acknowledged reading",
)


@dataclass
class Work:
    """An amount for each thing that a meter's code does: how often, or its instructions."""

    pushes: float = 0
    tries: float = 0
    planned: float = 0
    planned_in_bound: float = 0
    coded: float = 0
    coded_in_context: float = 0
    acknowledged: float = 0

    def add_try(self, offer: Offer, taken: list[int] | None) -> None:
        offered, fitted = len(offer.gains), len(taken or ())
        self.tries += 1
        self.planned += offered
        if not any(offer.gains):
            return
        # A run that is cut is written up to the reading that does not fit, and then again.
        coded = offered if fitted == offered else 2 * fitted + 1
        self.coded += coded
        if offer.bound:
            self.planned_in_bound += offered
        if offer.context:
            self.coded_in_context += coded

    def add_downlink(self, downlink: bytes) -> None:
        self.acknowledged += sum(span for _, _, span, *_ in ACKNOWLEDGEMENT.iter_unpack(downlink))


@dataclass(frozen=True)
class Processor:
    """`costs` are instructions, to which a predictor adds those for its weights and candidates."""

    current: Constant
    costs: Work
    a_weight: float
    a_candidate: float
    rice_reading: int
    cycles: float = 1.5

    def instructions(self, work: Work, model: Model | None) -> float:
        """With no model they are Rice's, in the same packet."""
        return float(sum(map(mul, astuple(work), astuple(self._costs(model)), strict=True)))

    def millijoules(self, instructions: float) -> float:
        # A microamp for each megahertz is a picocoulomb a cycle.
        return instructions * self.cycles * self.current.value * VOLTS.value * 1e-9

    def constants(self, model: Model) -> list[Constant]:
        costs = zip(_STEPS, astuple(self._costs(model)), strict=True)
        return [
            self.current,
            Constant("cycles an instruction", self.cycles, "assumed"),
            *(Constant(f"instructions {step}", round(cost), _FITTED) for step, cost in costs),
            Constant("instructions for Rice to code a reading", self.rice_reading, "assumed"),
        ]

    def _costs(self, model: Model | None) -> Work:
        if model is None:
            return replace(self.costs, coded=self.rice_reading)
        predictor = predictor_of(model)
        weights = sum(each.weights.size for each in predictor.network.layers)
        return replace(
            self.costs,
            coded=self.costs.coded + self.a_weight * weights,
            coded_in_context=self.a_candidate * len(predictor.spec.candidates),
        )


_CURRENT = "processor, uA/MHz"
PROCESSORS = {
    "cortex-m0": Processor(
        Constant(_CURRENT, 93, "ST's data sheet of the STM32L072, a Cortex-M0+"),
        Work(pushes=60, tries=4200, planned=110, planned_in_bound=250, coded=2700, acknowledged=40),
        a_weight=7.1,
        a_candidate=21,
        rice_reading=200,
    ),
    "cortex-m4": Processor(
        Constant(_CURRENT, 79, "ST's data sheet of the STM32L412, a Cortex-M4"),
        Work(pushes=40, tries=2300, planned=80, planned_in_bound=260, coded=1800, acknowledged=35),
        a_weight=4.0,
        a_candidate=18,
        rice_reading=120,
    ),
}
