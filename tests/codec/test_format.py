"""A second decoder of exact frames, written from docs/frames.md in plain Python."""

import numpy as np
import pytest
from support import exact_only_model

from meterpress import decode as reference
from meterpress import encode
from meterpress.quant.exact.builtin import builtin_model
from meterpress.sim.stimulus import exact_cases, hard_windows


class Reader:
    def __init__(self, data):
        self.bits = (int(bit) for byte in data for bit in f"{byte:08b}")
        self.range, self.code = 2**31, sum(next(self.bits, 0) << n for n in reversed(range(31)))

    def symbol(self, below, lowest, end, total):
        unit = self.range // total
        while end - lowest > 1:
            middle = (lowest + end) // 2
            lowest, end = (middle, end) if below(middle) <= self.code // unit else (lowest, middle)
        self.code -= unit * below(lowest)
        self.range = unit * (below(end) - below(lowest))
        while self.range < 2**31:
            self.code, self.range = self.code << 1 | next(self.bits, 0), self.range << 1
        return lowest

    def field(self, width):
        return sum(self.symbol(int, 0, 2, 2) << place for place in reversed(range(width)))

    def flag(self):
        return self.symbol([0, 7, 8].__getitem__, 0, 2, 8)

    def number(self, order):
        width = order
        while not self.field(1):
            width += 1
        return (1 << width | self.field(width)) - 2**order


def log(x):
    return 8 * ((x + 1).bit_length() - 1) + ((x + 1) << 4 >> (x + 1).bit_length() & 7)


def power(e):
    return 8 + (e & 7) << (e >> 3)


def signed(size, like):
    return -size if like < 0 else size


BINARY = {
    "min": min,
    "max": max,
    "mean": lambda x, y: x + y >> 1,
    "plus": lambda x, y: min(max(x + y, -16384), 16383),
    "minus": lambda x, y: min(max(x - y, -16384), 16383),
    "apart": lambda x, y: 2 * log(abs(x - y)),
    "above": lambda x, y: 128 + signed(log(abs(x - y)), x - y),
    "differs": lambda x, y: 255 * (x != y),
}


def run_program(spec, period, past, states, given):
    """`past` has None for an unknown symbol."""

    def s(age):
        return past[-age] if age <= len(past) else None

    def t(age):
        return last if s(age) is None else s(age)

    last = next((each for each in reversed(past) if each is not None), 0)
    tried = [(max(days * period + slots, 1), factor) for days, slots, factor in spec["candidates"]]
    matches = []
    for number, (age, factor) in enumerate(tried):
        if None not in [s(age + n) for n in range(4)]:
            apart = sum(abs(s(age + n) - t(n)) << 3 - n for n in (1, 2, 3))
            matches.append(((apart + 2) * factor, number, s(age)))
    matches = [each for each in sorted(matches) if each[0] < 65535] + [(65535, 0, last)] * 8
    seen = [last, *(t(age) for age, _ in tried)]
    given |= {"last": last, "least": min(seen), "greatest": max(seen)}
    given["days"] = 32 * sum(s(day * period) is not None for day in range(1, 8))
    given["fresh"] = 16 * next((n for n in range(15) if s(n + 1) is None), 15)
    values = []
    for number, (op, a, b) in enumerate(spec["program"]):
        if op in BINARY:
            values.append(BINARY[op](values[a], values[b]))
        elif op in ("match", "distance"):
            values.append(matches[a][2] if op == "match" else matches[a][0] >> 2)
        elif op == "back":
            values.append(t(max(a * period + b, 1)))
        else:
            values.append((given | {"constant": a, "average": states[number] >> 7})[op])
    return values


def next_symbol(reader, o, centres, lowest):
    weights = [power(max(each - max(o[::2]) + 103, 0)) >> 4 for each in o[::2]]

    def shares(x):
        found = 0
        for weight, sharp, centre in zip(weights, o[1::2], centres, strict=True):
            halves = 2 * (x - centre) - 1
            far = min(abs(halves) * power(min(sharp, 175)), 2**23)
            tail = weight * (32768 - (far >> 5 & 16383)) >> (far >> 19) + 1
            found += tail if halves < 0 else 32768 * weight - tail
        return found

    cut = shares(lowest)
    total = (32768 * sum(weights) - cut >> 6) + 16384 - lowest
    return reader.symbol(lambda x: (shares(x) - cut >> 6) + x - lowest, lowest, 16384, total)


def packed(reader, length):
    if not (form := reader.field(2)):
        length, form = reader.number(5) + 1, reader.field(2)
    gaps, width = reader.field(1), reader.field(5) + (form == 2)
    base = int(np.uint32(reader.field(32 * (form == 3))).astype(np.int32))
    mask = [reader.field(gaps) for _ in range(length)]
    values = [None if gap else reader.field(width) for gap in mask]
    return [n if n is None else base + n - (form == 2 and n >> width - 1 << width) for n in values]


def decode(model, frame, context):
    """The readings, with None for a missing one."""
    reader, period, spec = Reader(frame[1:]), model.grid.length, model.predictor.spec.to_json()
    if frame[0] >> 6 == 3:
        return packed(reader, period)
    length, negative, escapes, low = period, 0, 0, 0
    if reader.flag():
        length = reader.number(5) + 1 if reader.field(1) else period
        negative, escapes, low = reader.field(1), reader.field(1), reader.number(0)
    has_context, gaps = reader.flag(), reader.flag()
    divisor = (reader.number(5) + 2 if reader.flag() else 10) if reader.field(1) else 1
    bound = reader.number(5) << reader.number(0) if reader.flag() else model.predictor.bound
    reach, lowest = bound // divisor, -16384 * negative
    lowering = reader.field((2 * reach - 1).bit_length()) + 1 if reach and not reader.flag() else 0
    mask, state = [False] * (reader.number(4) if gaps else length), True
    while len(mask) < length:
        mask, state = mask + [state] * (reader.number(0 if state else 4) + 1), not state

    def held(count):
        size = min(abs(count), 2**31 - 1)
        dropped = size.bit_length() - 10 if size >= 16384 else 0
        size = ((size >> dropped << dropped) + divisor // 2) // divisor
        quotient = signed(size and (size + reach + lowering) // (2 * reach + 1), count)
        return min(max(quotient >> low, lowest), 16383)

    earlier = context[-model.predictor.spec.depth(period) :] if has_context else []
    past = [None if each is None else held(each) for each in earlier]
    states, readings, count, left = [0] * len(spec["program"]), [], 0, 0
    coarseness = (divisor - 1).bit_length() + reach.bit_length() + low
    given = {"coarseness": 16 * min(coarseness, 15), "reach": 16 * min(reach.bit_length(), 15)}
    for slot, gap in enumerate(mask):
        if reach and slot % period == 0 and reader.flag():
            if changes := slot and reader.field(1):
                lowering = reader.field((2 * reach).bit_length())
            if not changes or reader.field(1):
                left = (1 - 2 * reader.field(1)) * reader.number(reach.bit_length())
        if gap:
            past.append(None)
            readings.append(None)
            continue
        given["position"] = slot % period * (65536 // period) >> 8
        values = run_program(spec, period, past, states, given)
        o = model.predictor.network(np.array([[values[n] for n in spec["features"]]]))[0].tolist()
        q = symbol = next_symbol(reader, o, [values[n] for n in spec["centres"]], lowest)
        past.append(symbol)
        count += 1
        for number, (op, a, b) in enumerate(spec["program"]):
            if op == "average":
                states[number] += (values[a] << 7) - states[number] >> min(
                    count.bit_length() - 1, b
                )
        if escapes and symbol in (16383, -16384):
            q += signed(reader.number(5), symbol)
        if low and (symbol or reader.flag()):
            q = q << low | reader.field(low)
        point = signed(max(abs(q) * (2 * reach + 1) - lowering, 0), q)
        if left and (reader.field(1) if point else reader.flag()):
            move = signed(min(abs(left), reach, abs(point) if point * left < 0 else reach), left)
            point, left = point + move, left - move
        readings.append(point * divisor)
    return readings


def agrees(model, row, context=None, **kind):
    frames = encode(model, row[None], context=context, **kind)
    expected = np.ma.masked_array(*reference(model, frames, context))[0].tolist()
    return decode(model, frames[0], [] if context is None else context[0].tolist()) == expected


def test_it_agrees_on_hard_windows():
    model = exact_only_model(bound=10)
    counts, missing, modes = (each[::3] for each in exact_cases(model, hard_windows(model)))
    rows = np.ma.masked_array(counts, missing)
    for number, (row, mode) in enumerate(zip(rows, modes.tolist(), strict=True)):
        context = rows[number - 8 : number].reshape(1, -1) if number % 2 and number > 8 else None
        assert agrees(model, row, context, max_error=mode % 2**31, exact_totals=mode >= 2**31)


@pytest.mark.parametrize("built_in", [False, True])
def test_it_agrees_on_long_frames_and_on_context(trained, unseen, built_in):
    model = builtin_model(trained.grid) if built_in else trained
    week = np.ma.masked_array(unseen.counts[:8].reshape(1, -1), np.arange(8 * 96) % 200 < 3)
    assert agrees(model, np.ma.masked_array(unseen.counts[8]), week, max_error=5)
    assert agrees(model, np.ma.masked_array(unseen.counts[8, :7]), week)
    spiked = np.ma.masked_array(unseen.counts[:3].ravel()[:250] // 8, np.arange(250) % 90 > 85)
    spiked[[100, 120]] = 10**8, -(10**7)
    assert agrees(model, spiked, max_error=3, exact_totals=True)
