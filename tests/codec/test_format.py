"""A second decoder of exact frames, written from docs/format.md in plain Python."""

import numpy as np

from meterpress import encode
from meterpress.codec.coding import decode_all
from meterpress.sim.stimulus import exact_cases, hard_windows


class Reader:
    def __init__(self, data):
        self.rest, self.range = iter(data[6:]), 2**48
        self.code = int.from_bytes(data[:6].ljust(6, b"\0"))

    def symbol(self, below, lowest, end, total):
        unit = self.range // total
        while end - lowest > 1:
            middle = (lowest + end) // 2
            lowest, end = (middle, end) if below(middle) <= self.code // unit else (lowest, middle)
        self.code, self.range = (
            self.code - unit * below(lowest),
            unit * (below(end) - below(lowest)),
        )
        while self.range <= 2**40:
            self.code, self.range = self.code << 8 | next(self.rest, 0), self.range << 8
        return lowest

    def field(self, width):
        return sum(self.symbol(int, 0, 2, 2) << place for place in reversed(range(width)))

    def number(self):
        width = self.field(6)
        return width and 1 << width - 1 | self.field(width - 1)


def log(x):
    return 8 * ((x + 1).bit_length() - 1) + ((x + 1) << 4 >> (x + 1).bit_length() & 7)


def slog(d):
    return 128 + log(d) if d >= 0 else 128 - log(-d)


def power(e):
    return 8 + (e & 7) << (e >> 3)


def next_symbol(reader, network, past, activity, others, lowest):
    s = [None] + [past[max(len(past) - a, 0)] if past else 0 for a in range(1, 69)]
    least, greatest = min(past, default=0), max(past, default=0)
    activity += log(abs(s[1] - s[2])) - (activity >> 3)
    distance, age = min(
        (4 * abs(s[a + 1] - s[1]) + 2 * abs(s[a + 2] - s[2]) + abs(s[a + 3] - s[3]), a)
        for a in range(1, max(min(len(past), 64), 1) + 1)
    )
    inputs = [slog(s[a] - s[1]) for a in range(2, 9)]
    inputs += [2 * log(abs(s[a] - s[a + 1])) for a in range(1, 5)]
    inputs += [slog(s[age] - s[1]), slog(least - s[1]), slog(greatest - s[1]), slog(s[1])]
    inputs += [log(distance), activity >> 2, *others, 16 * min(len(past), 15)]
    o = network(np.array([inputs]))[0].tolist()
    centres = s[1], s[1], s[1], s[2], s[3], s[4], s[6], s[age], least, greatest
    weights = [power(min(each, 103)) >> 4 for each in o[::2]]

    def counts(x):
        found = x
        for weight, sharp, centre in zip(weights, o[1::2], centres, strict=True):
            halves = 2 * (x - centre) - 1
            far = min(abs(halves) * power(min(sharp, 175)), 2**23)
            tail = (32768 - (far >> 5 & 16383)) ** 2 + 2**29 >> 16 >> (far >> 19)
            found += weight * (tail if halves < 0 else 49152 - tail)
        return found

    floor = counts(lowest)
    total = 16384 + 49152 * sum(weights) - floor
    return reader.symbol(lambda x: counts(x) - floor, lowest, 16384, total), activity


def packed(reader, form, gaps, length):
    width = reader.field(5) + (form == 2)
    base = int(np.uint32(reader.field(32 * (form == 3))).astype(np.int32))
    mask = [reader.field(gaps) for _ in range(length)]
    values = [reader.field(width) for gap in mask if not gap]
    return [base + n - (form == 2 and n >> width - 1 << width) for n in values], 0


def decode(model, frame):
    """The present readings, and what their true total has beyond theirs."""
    reader, length, header = Reader(frame[1:]), model.grid.length, frame[0] >> 6 == 3
    form, gaps = reader.field(2 * header), reader.field(header)
    if form:
        return packed(reader, form, gaps, length)
    choice, extras = reader.field(2 * header), reader.field(header)
    divisor = reader.number() if choice == 3 else 10**choice
    negative, total, shifted, own = (reader.field(extras) for _ in range(4))
    low = reader.field(5 * shifted)
    step = divisor * (2 * (reader.number() if own else model.predictor.bound // divisor) + 1)
    slots, missing = [], 0
    for slot in range(length):
        missing ^= gaps and reader.symbol([0, 31, 32].__getitem__, 0, 2, 32)
        slots += [slot] * (not missing)
    past, activity, readings = [], 0, [0] * len(slots)
    for index, slot in enumerate([] if shifted and not low else slots):
        others = slot * (65536 // length) >> 8, 16 * min(step.bit_length() + low, 15)
        symbol, activity = next_symbol(
            reader, model.predictor.network, past, activity, others, -16384 * negative
        )
        past.append(symbol)
        readings[index] = (symbol << low | reader.field(low)) * step
    left = reader.number() if total else 0
    return readings, left >> 1 ^ -(left & 1)


def test_it_agrees_with_the_reference(trained, unseen):
    counts, missing, modes = (each[::4] for each in exact_cases(trained, hard_windows(trained)))
    cases = [*zip(counts, missing, modes % 2**31, strict=True), (counts[0], missing[0], 2**31 - 1)]
    cases += [(row, row < 0, 0) for row in unseen.counts[:3]]
    for row, gaps, bound in cases:
        frames = encode(trained, [row], [gaps], max_error=bound, exact_totals=True)
        expected, (readings, left) = decode_all(trained, frames), decode(trained, frames[0])
        assert readings == expected.counts[0, ~gaps].tolist()
        assert sum(readings) + left == row[~gaps].astype(np.int64).sum()
