"""A meter's processor: the instructions that its work takes, and their energy."""

from dataclasses import dataclass

from meterpress.codec.exact.coding import predictor_of
from meterpress.codec.packets.acknowledgements import ACKNOWLEDGEMENT
from meterpress.codec.packets.encoder import Offer
from meterpress.flows.radio.radios import VOLTS, Constant
from meterpress.quant.model import Model

_MEASURED = "assumed"


@dataclass
class Work:
    """How often the meter's code did each thing."""

    pushes: int = 0
    packets: int = 0
    tries: int = 0
    coded: int = 0
    digested: int = 0

    def add_try(self, offer: Offer, taken: list[int] | None) -> None:
        self.tries += 1
        if any(offer.gains):
            # A run that is cut is written up to the reading that does not fit, and then again.
            fitted = len(taken or ())
            self.coded += fitted if fitted == len(offer.gains) else 2 * fitted + 1

    def add_downlink(self, downlink: bytes) -> None:
        self.digested += sum(span for _, _, span, *_ in ACKNOWLEDGEMENT.iter_unpack(downlink))


@dataclass(frozen=True)
class Processor:
    current: Constant
    cycles: float
    scale: float

    def costs(self, model: Model | None) -> dict[str, float]:
        """The instructions for each item of `Work`. With no model they are Rice's."""
        coded = 200
        if model is not None:
            coded = 2500 + 7.5 * sum(n.weights.size for n in predictor_of(model).network.layers)
        costs = {"pushes": 100, "packets": 1000, "tries": 4000, "coded": coded, "digested": 50}
        return {name: self.scale * each for name, each in costs.items()}

    def instructions(self, work: Work, model: Model | None) -> float:
        return sum(getattr(work, name) * each for name, each in self.costs(model).items())

    def millijoules(self, instructions: float) -> float:
        # A microamp for each megahertz is a picocoulomb a cycle.
        return instructions * self.cycles * self.current.value * VOLTS.value * 1e-9

    def constants(self, model: Model) -> list[Constant]:
        return [
            self.current,
            Constant("cycles an instruction", self.cycles, "assumed"),
            Constant("instructions a reading", self.costs(model)["coded"], _MEASURED),
        ]


_CURRENT = "processor, uA/MHz"
PROCESSORS = {
    "cortex-m0": Processor(Constant(_CURRENT, 93, "ST's data sheet of the STM32L072"), 1.5, 1),
    "cortex-m4": Processor(Constant(_CURRENT, 79, "ST's data sheet of the STM32L412"), 1.5, 0.5),
}
