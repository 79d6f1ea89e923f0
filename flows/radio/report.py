"""What a day costs a meter, beside delta + Rice in the same packets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from meterpress.base.options import Summary
from meterpress.base.stamps import DAY
from meterpress.flows.radio.link import Played, Traffic
from meterpress.flows.radio.playing import play
from meterpress.flows.radio.policy import Policy
from meterpress.flows.radio.processors import Processor
from meterpress.flows.radio.radios import RADIOS, Radio
from meterpress.flows.radio.rice import rice_odds
from meterpress.quant.model import Model

# Playing Rice takes as long again, so a larger file is compared on a sample of about this size.
_MOST_READINGS = 2_000_000


def compared(played: Sequence[Played]) -> Sequence[Played]:
    """All the meters, or every nth."""
    return played[:: -(-sum(each.recording.readings for each in played) // _MOST_READINGS)]


def total_traffic(played: Iterable[Played]) -> Traffic:
    return sum((each.traffic for each in played), Traffic())


@dataclass(frozen=True)
class Comparison:
    """`rice` has a traffic for each way of running it, of which the cheapest counts.

    `days` are those of all meters together.
    """

    model: Model
    processor: Processor
    days: float
    ours: Traffic
    rice: Sequence[Traffic]

    @classmethod
    def of(
        cls, model: Model, policy: Policy, processor: Processor, played: Sequence[Played]
    ) -> Self:
        """Plays the meters again with Rice: as they were, and with no acknowledgements."""
        recordings, odds = [each.recording for each in played], rice_odds(policy.max_bytes)
        rice = [
            total_traffic(play(model, recordings, each, odds))
            for each in dict.fromkeys([policy, replace(policy, ack_every=None)])
        ]
        days = sum(each.slots for each in recordings) * model.grid.interval / DAY
        return cls(model, processor, days, total_traffic(played), rice)

    def summary(self, radio: Radio) -> Summary:
        by_radio = [self._in_short(each) for each in RADIOS.values()]
        constants = [*radio.constants, *self.processor.constants(self.model)]
        return {
            "a_meter_day": list(self._both(radio)),
            "by_radio": by_radio,
            "constants": [each._asdict() for each in constants],
            "verdict": self._verdict(radio, by_radio),
        }

    def _both(self, radio: Radio) -> tuple[Summary, Summary]:
        rice = (self._a_day(each, radio, None) for each in self.rice)
        return self._a_day(self.ours, radio, self.model), min(rice, key=lambda n: n["total_mJ"])

    def _a_day(self, traffic: Traffic, radio: Radio, model: Model | None) -> Summary:
        uplinks = traffic.uplinks
        instructions = self.processor.instructions(traffic.work, model) / self.days
        in_radio = radio.millijoules(uplinks, traffic.downlinks) / self.days
        in_processor = self.processor.millijoules(instructions)
        return {
            "coder": "meterpress" if model else "delta + Rice",
            "packets": uplinks.total() / self.days,
            "mean_bytes": traffic.mean_bytes,
            "largest": max(uplinks),
            "downlinks": traffic.downlinks.total() / self.days,
            "airtime_s": radio.airtime(uplinks) / self.days,
            "instructions": round(instructions),
            "radio_mJ": in_radio,
            "cpu_mJ": in_processor,
            "total_mJ": in_radio + in_processor,
        }

    def _in_short(self, radio: Radio) -> Summary:
        ours, rice = (each["total_mJ"] for each in self._both(radio))
        return {
            "radio": radio.name,
            "meterpress_mJ": ours,
            "rice_mJ": rice,
            "saved_percent": round(100 * (1 - ours / rice), 1),
            "payloads_fit": self.ours.largest <= radio.limit,
        }

    def _verdict(self, radio: Radio, by_radio: list[Summary]) -> str:
        ours, rice = self._both(radio)
        share = abs(ours["total_mJ"] / rice["total_mJ"] - 1)
        lost = [each["radio"] for each in by_radio if each["rice_mJ"] <= each["meterpress_mJ"]]
        if radio.name not in lost:
            verdict = f"With {radio.name}, meterpress takes {share:.1%} less energy than Rice."
            return f"{verdict} Rice wins with {', '.join(lost)}." if lost else verdict
        if ours["radio_mJ"] < rice["radio_mJ"]:
            cause = "The processor spends more than the radio saves; a smaller predictor may pay."
        elif ours["airtime_s"] < rice["airtime_s"]:
            cause = "The acknowledgements cost more than they save."
        else:
            cause = "This model saves no airtime on these readings."
        everywhere = "every radio" if len(lost) == len(by_radio) else ", ".join(lost)
        return (
            f"Rice wins with {everywhere}. With {radio.name}, meterpress takes {share:.1%} more "
            f"energy. {cause}"
        )
