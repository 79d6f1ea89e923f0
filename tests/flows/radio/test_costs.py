import re
from collections import Counter

import numpy as np
import pytest
from radio import MODEL, household

from meterpress.codec.packets.layout import RUN
from meterpress.flows.radio.link import Traffic
from meterpress.flows.radio.processors import PROCESSORS, Work
from meterpress.flows.radio.radios import RADIOS
from meterpress.flows.radio.report import Comparison
from meterpress.flows.radio.rice import ESCAPE, rice_odds


# By hand from Semtech's formula: symbols, and each one's milliseconds.
@pytest.mark.parametrize(
    ("radio", "payload", "uplink", "milliseconds"),
    [
        ("lora-sf7", 10, True, 60.25 * 1.024),
        ("lora-sf7", 11, False, 55.25 * 1.024),
        ("lora-sf10", 11, True, 45.25 * 8.192),
        ("lora-sf11", 51, True, 95.25 * 16.384),
        ("lora-sf12", 51, True, 85.25 * 32.768),
    ],
)
def test_airtime(radio, payload, uplink, milliseconds):
    assert 1000 * RADIOS[radio].seconds(payload, uplink) == pytest.approx(milliseconds)


def rice_bits(symbols, max_bytes=255):
    runs = np.zeros(1, RUN)
    runs["length"], runs["divisor"], runs["negative"] = len(symbols), 1, min(symbols) < 0
    [odds] = rice_odds(max_bytes)(None, runs, np.array([symbols], np.int32), None).tolist()
    assert all(count == 1 and below < total <= 2**24 for below, count, total in odds)
    return [f"{below + total:b}"[1:] for below, _, total in odds]


def rice_decoded(codes, length, negative):
    bits = iter("".join(codes))

    def field(width):
        return int("0" + "".join(next(bits) for _ in range(width)), 2)

    def unfolded(value, signed):
        return value >> 1 ^ -(value & 1) if signed else value

    steps, parameter, symbols = field(1), field(4), []
    for slot in range(length):
        high = ESCAPE if steps and not slot else 0
        while high < ESCAPE and field(1):
            high += 1
        if high == ESCAPE:
            width = field(4)
            symbols.append(unfolded(width and 1 << width - 1 | field(width - 1), negative))
        else:
            value = unfolded(high << parameter | field(parameter), steps or negative)
            symbols.append(symbols[-1] + value if steps else value)
    assert not list(bits)
    return symbols


@pytest.mark.parametrize(
    "symbols",
    [
        household(40).tolist(),
        (household(40) - 300).tolist(),
        [0, 1, 16_383, 0, 0, 1, -16_384, 0],
        [16_383, 0, 0, 0, 0, 0, 1, 0],
        list(range(9000, 9040)),
    ],
)
def test_rice_pays_for_all_that_a_decoder_needs(symbols):
    assert rice_decoded(rice_bits(symbols), len(symbols), min(symbols) < 0) == symbols


def test_rice_gets_its_best_setting_for_what_fits():
    # Steps of 1 take 3 bits. Single pulses are cheaper as they are, and the outlier escapes.
    assert list(map(len, rice_bits([9000, 9001, 9002]))) == [5 + 4 + 13, 3, 3]
    assert list(map(len, rice_bits([0, 1, 0, 0, 1024, 0, 0]))) == [5 + 1, 2, 1, 1, 19, 1, 1]
    quiet_then_busy = [0] * 30 + (10 * household(90)).tolist()
    assert (
        len(rice_bits(quiet_then_busy, max_bytes=11)[1]) == 1 < len(rice_bits(quiet_then_busy)[1])
    )


@pytest.mark.parametrize(
    ("size", "coded", "downlinks", "words"),
    [
        (20, 0, 0, r"^With lora-sf7, meterpress takes 17\.6% less energy than Rice\.$"),
        (20, 5_000, 0, r"^Rice wins with lora-sf7, [^.]*sf\d\. .* more energy\. The processor"),
        (20, 0, 100, r"^Rice wins with every radio\. .* The acknowledgements cost"),
        (40, 0, 0, r"^Rice wins with every radio\. .* saves no airtime"),
    ],
)
def test_the_verdict_says_who_wins_and_why(size, coded, downlinks, words):
    ours = Traffic(Counter({size: 1}), Counter({11: downlinks}), Work(coded=coded))
    rice = [Traffic(Counter({50: 1})), Traffic(Counter({30: 1}))]
    comparison = Comparison(MODEL, PROCESSORS["cortex-m0"], 1, ours, rice)
    assert re.search(words, comparison.summary(RADIOS["lora-sf7"])["verdict"])
