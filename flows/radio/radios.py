"""A LoRaWAN radio's airtime and energy."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple


class Constant(NamedTuple):
    """A figure that the estimates rest on."""

    name: str
    value: float
    source: str


_STACK, _FLORA = "Semtech's LoRaMac-node", "the FLoRa simulator's energyConsumptionParameters.xml"
VOLTS = Constant("supply, V", 3.3, _FLORA)
_SENDING = Constant("sending at 14 dBm, mA", 44, _FLORA)
_RECEIVING = Constant("receiving, mA", 9.7, _FLORA)
_OVERHEAD = Constant("LoRaWAN's overhead, bytes", 13, f"{_STACK}, LORA_MAC_FRMPAYLOAD_OVERHEAD")
_BANDWIDTH = Constant("bandwidth, kHz", 125, f"{_STACK}, RegionEU868.h")
_PREAMBLE = Constant("preamble, symbols", 8, f"{_STACK}, as is the airtime formula (radio.c)")
_CODE_RATE = Constant("coded bits for 4", 5, f"{_STACK}, its regions' radio settings")
# From this spreading factor up, each symbol carries two bits fewer.
_LOW_DATA_RATE = 11
_CRC_BITS = 16


@dataclass(frozen=True)
class Radio:
    """`limit` is the largest payload that EU868 allows at this rate."""

    spreading: int
    limit: int

    @property
    def name(self) -> str:
        return f"lora-sf{self.spreading}"

    @property
    def constants(self) -> list[Constant]:
        limit = Constant(f"largest payload at SF{self.spreading}", self.limit, _BANDWIDTH.source)
        return [VOLTS, _SENDING, _RECEIVING, _OVERHEAD, _BANDWIDTH, _PREAMBLE, _CODE_RATE, limit]

    def seconds(self, payload: int, uplink: bool = True) -> float:
        """The time on air, with an explicit header. Only an uplink has a CRC."""
        bits = 8 * (payload + _OVERHEAD.value) - 4 * self.spreading + 28
        bits += _CRC_BITS if uplink else 0
        bits_a_symbol = self.spreading - (2 if self.spreading >= _LOW_DATA_RATE else 0)
        symbols = _PREAMBLE.value + 4.25 + 8 + ceil(bits / (4 * bits_a_symbol)) * _CODE_RATE.value
        return float(symbols * 2**self.spreading / (1000 * _BANDWIDTH.value))

    def airtime(self, sizes: Mapping[int, int], uplink: bool = True) -> float:
        """Seconds for so many payloads of each size."""
        return sum(count * self.seconds(size, uplink) for size, count in sizes.items())

    def millijoules(self, uplinks: Mapping[int, int], downlinks: Mapping[int, int]) -> float:
        sending, receiving = self.airtime(uplinks), self.airtime(downlinks, uplink=False)
        return VOLTS.value * (_SENDING.value * sending + _RECEIVING.value * receiving)


_RATES = Radio(7, 242), Radio(8, 242), Radio(9, 115), Radio(10, 51), Radio(11, 51), Radio(12, 51)
RADIOS = {each.name: each for each in _RATES}
