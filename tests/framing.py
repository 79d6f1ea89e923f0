"""What flows between the parts that plan and code an exact frame, by the reference."""

import numpy as np

from meterpress.codec.exact import range_coder
from meterpress.codec.exact.encoder import _put_plainly, _put_readings
from meterpress.codec.exact.energy import TOLERANCE_BITS, WINDOW, plan_windows
from meterpress.codec.exact.header import HEADER, LARGEST_BOUND, PACKED, put_predicted
from meterpress.codec.exact.lattice import (
    plan_packed,
    plan_predicted,
    point_of,
    quotient_of,
    symbol_of,
)
from meterpress.quant.exact.spec import SYMBOLS
from meterpress.quant.model import TAG_BITS
from meterpress.rtl.exact.ports import UNKNOWN, Token

# Counts that stand in for a predictor's: the total, those below a symbol, and its own.
THIRD = 3, 1, 1


def _writing():
    data, coder = np.zeros(400, np.uint8), np.zeros(1, range_coder.CODER)[0]
    range_coder.start_writing(coder, 0, len(data))
    return coder, data


def _finished(coder, data):
    range_coder.finish(coder, data)
    return data[: coder["at"]].tobytes()


def coded(tokens, counts):
    """By the reference's coder. `counts` has a triple for each symbol."""
    (coder, data), counts = _writing(), iter(counts)
    for token in tokens:
        match token["kind"]:
            case Token.BIT:
                range_coder.put_bits(coder, data, token["bit"], 1)
            case Token.FLAG:
                range_coder.put_flag(coder, data, token["bit"])
            case Token.SYMBOL:
                total, below, count = next(counts)
                range_coder.put(coder, data, below, count, total)
    return _finished(coder, data)


def split(items, ends):
    rows = [[]]
    for item in items:
        rows[-1].append(item)
        rows += [[]] * bool(ends(item))
    return rows[:-1]


def random_frames(count):
    """Each frame's tokens, and its symbols' counts. Some are only bits, to end at every place."""
    random, frames = np.random.default_rng(0), []
    for number in range(count):
        kinds = [Token.BIT] * number if 0 < number <= 9 else random.choice(list(Token)[:3], 3)
        tokens = [{"kind": kind, "bit": int(random.integers(2))} for kind in kinds]
        counts = []
        for _ in range(list(kinds).count(Token.SYMBOL)):
            total = int(2 ** random.uniform(14, 25))
            own = int(total ** random.random())
            counts.append([total, int(random.integers(total - own + 1)), own])
        frames.append(([*tokens, {"kind": Token.END}], counts))
    return frames


class Planned:
    """One window, with None for a missing reading. Each method gives a stream's items for it."""

    def __init__(self, readings, bound=0, exact_total=0):
        self.asked, self.exact_total, length = bound, exact_total, len(readings)
        self.missing = np.array([each is None for each in readings])
        self.counts = np.array([each or 0 for each in readings], np.int32)
        self.header, self.multiples = np.zeros(1, HEADER).view(np.recarray)[0], self.counts.copy()
        self.header.bound = min(bound, LARGEST_BOUND)
        plan_predicted(self.counts, self.missing, length, self.header, self.multiples)
        self.windows = np.zeros(1, WINDOW)
        if self.header.reach:
            plan_windows(self.header, self.multiples, length, bool(exact_total), self.windows)
        self.reach, self.step = int(self.header.reach), 2 * int(self.header.reach) + 1
        self.quotients = [quotient_of(self.header, n) for n in self.multiples.tolist()]
        self._signs = [
            {"negative": int(count < 0), "missing": int(missing)}
            for count, missing in zip(self.counts, self.missing, strict=True)
        ]

    def mode(self):
        return [{"max_error": self.asked, "exact_total": self.exact_total}]

    def readings(self):
        """A missing reading has a value, which must not matter."""
        values = np.where(self.missing, -77, self.counts).tolist()
        return [{"value": n, "missing": int(m)} for n, m in zip(values, self.missing, strict=True)]

    def sizes(self):
        return [
            {"size": abs(count), **self._signs[slot], "last": int(slot == len(self.counts) - 1)}
            for slot, count in enumerate(self.counts.tolist())
        ]

    def extremes(self):
        present = self.counts[~self.missing].tolist()
        least, greatest = min(present, default=2**31 - 1), max(present, default=-(2**31))
        return [{"least": least, "greatest": greatest, "present": len(present)}]

    def _asked(self):
        known = {name: int(self.header[name]) for name in ("bound", "divisor")}
        return known | {"gaps": int(self.missing.any())}

    def survey(self):
        divisor = int(np.gcd.reduce(self.counts.astype(np.int64))) or 1
        return [self._asked() | {"divisor": divisor, "exact_total": self.exact_total}]

    def divided(self):
        rows = []
        for multiple, signs in zip(self.multiples.tolist(), self._signs, strict=True):
            size, remainder = divmod(abs(multiple) + self.reach, self.step)
            rows.append({"size": size, "remainder": remainder, "zero": int(not multiple), **signs})
        return rows

    def lattice(self):
        tolerance = abs(int(self.header.total)) >> TOLERANCE_BITS
        own = {"exact_total": self.exact_total, "reach": self.reach, "tolerance": tolerance}
        return [self._asked() | own]

    def quantized(self):
        errors = self.multiples - np.array([point_of(self.header, n) for n in self.quotients])
        return [
            {"size": abs(quotient), "inexact": int(error != 0), **signs}
            | {"below": int(error < 0 if error else signs["negative"])}
            for quotient, error, signs in zip(self.quotients, errors, self._signs, strict=True)
        ]

    def choices(self):
        lowering, left, settles = self.windows[0].tolist()
        points = {"reach": self.reach, "lowering": lowering, "first_point": self.step - lowering}
        settling = {"left": abs(left), "left_negative": int(left < 0)}
        settling["settles"] = settles | self.exact_total
        sizes = int(np.bitwise_or.reduce(np.abs(self.quotients)))
        symbols = {"sizes": sizes, "negative": int(self.header.negative)}
        return [self._asked() | points | settling | symbols]

    def symbols(self):
        header, reach_bits = self.header, self.reach.bit_length()
        coarseness = int(header.divisor - 1).bit_length() + reach_bits + int(header.width)
        trailer = (
            -SYMBOLS * int(header.negative),
            16 * min(coarseness, 15),
            16 * min(reach_bits, 15),
        )
        symbols = [symbol_of(header, each) for each in self.quotients]
        return [*trailer, *np.where(self.missing, UNKNOWN, symbols).tolist()]

    def predicted(self, usual_bound):
        """The predicted frame after its first byte, if each symbol has the counts `THIRD`."""
        (coder, data), length = _writing(), len(self.counts)
        put_predicted(coder, data, self.header, self.missing, length, usual_bound)
        ranges = np.tile(np.roll(np.int32(THIRD), -1), (length, 1))
        given = self.multiples, self.missing, ranges, length, self.windows, np.zeros(1, np.int64)
        _put_readings(coder, data, self.header, *given)
        return _finished(coder, data)

    def packed(self):
        """The packed frame, with the tag 0."""
        if self.missing.all():
            return b""
        header, (coder, data) = np.zeros(1, HEADER)[0], _writing()
        given = self.counts, self.missing, len(self.counts)
        plan_packed(*given, header)
        _put_plainly(coder, data, header, *given)
        return bytes([PACKED << TAG_BITS]) + data[: coder["at"]].tobytes()
