"""Delta + Rice in place of the predictor, in the same packet: the rival in `transmit`'s report.

A run opens with 5 bits: whether it codes steps or the symbols themselves, and Rice's parameter.
A value's high part goes in unary. `ESCAPE` ones say instead that the symbol follows in full, as
its width in 4 bits and its lower bits. The first symbol of a run of steps is always in full.
"""

from functools import partial

import numpy as np

from meterpress.base.arrays import Longs
from meterpress.base.kernels import bit_length, inlined, kernel, wide
from meterpress.codec.exact.energy import Counts
from meterpress.codec.exact.lattice import quotient_of, symbol_of
from meterpress.codec.exact.prediction import Context
from meterpress.codec.packets.blob import Codec
from meterpress.codec.packets.encoder import Odds
from meterpress.codec.packets.layout import Run

ESCAPE = 5
_WIDTH_BITS, _PARAMETERS, _SETTING_BITS = 4, 16, 5
# The range coder takes no longer code as one symbol.
_LONGEST_CODE = 24
# About what a packet's check and a run's header take.
_OVERHEAD_BYTES = 7


def rice_odds(max_bytes: int) -> Odds:
    """For `packets_of`. Each code of n bits gets the odds 1 in 2 ** n."""
    return partial(_odds, 8 * (max_bytes - _OVERHEAD_BYTES))


def _odds(room: int, _codec: Codec, runs: Run, multiples: Counts, _context: Context) -> Counts:
    return _coded(runs, multiples, room)


@inlined
def _folded(value: int) -> int:
    return 2 * value if value >= 0 else -2 * value - 1


@inlined
def _in_full(value: int) -> tuple[int, int]:
    """A code and its length."""
    width = bit_length(value)
    lower = max(width - 1, 0)
    return width << lower | value & (1 << lower) - 1, _WIDTH_BITS + lower


@kernel
def _code(symbols: Longs, slot: int, negative: int, setting: int) -> tuple[int, int]:
    """The code of a run's symbol, and its length. The first includes the setting."""
    steps, parameter = divmod(setting, _PARAMETERS)
    whole = _folded(symbols[slot]) if negative else symbols[slot]
    value = _folded(symbols[slot] - symbols[slot - 1]) if steps and slot else whole
    high = value >> parameter
    if steps and not slot:
        code, length = _in_full(whole)
    elif high < ESCAPE:
        code = (2 << high) - 2 << parameter | value & (1 << parameter) - 1
        length = high + 1 + parameter
    else:
        code, length = _in_full(whole)
        code, length = (1 << ESCAPE) - 1 << length | code, ESCAPE + length
    return (code, length) if slot else (setting << length | code, _SETTING_BITS + length)


@kernel
def _best_setting(symbols: Longs, negative: int, room: int) -> int:
    """The one that fits the most symbols in `room` bits, and of those the shortest."""
    best, most, fewest = 0, -1, 0
    for setting in range(2 * _PARAMETERS):
        if _code(symbols, wide(0), negative, setting)[1] > _LONGEST_CODE:
            continue
        fitted = bits = 0
        while fitted < len(symbols) and bits <= room:
            bits += _code(symbols, fitted, negative, setting)[1]
            fitted += bits <= room
        if fitted > most or (fitted == most and bits < fewest):
            best, most, fewest = setting, fitted, bits
    return best


@kernel
def _coded(runs: Run, multiples: Counts, room: int) -> Counts:
    odds = np.ones((len(runs), runs.length.max(), 3), np.int32)
    for row, run in enumerate(runs):
        symbols = np.empty(run.length, np.int64)
        for slot in range(run.length):
            symbols[slot] = symbol_of(run, quotient_of(run, wide(multiples[row, slot])))
        setting = _best_setting(symbols, run.negative, room)
        for slot in range(run.length):
            code, length = _code(symbols, slot, run.negative, setting)
            odds[row, slot, 0], odds[row, slot, 2] = code, 1 << length
    return odds
