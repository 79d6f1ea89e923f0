"""The header of each run in a packet, and the packet's ending: how they are written, and read."""

from typing import Any

import numpy as np

from meterpress.base.arrays import Bytes, Longs
from meterpress.base.kernels import bit_length, inlined, kernel, wide
from meterpress.codec.exact.header import COMMON_DIVISOR, NUMBER_ORDER
from meterpress.codec.exact.range_coder import (
    Coder,
    fail,
    peek,
    put,
    put_bits,
    put_flag,
    put_number,
    take,
    take_bits,
    take_flag,
    take_number,
)
from meterpress.codec.packets.blob import LARGEST_BOUND, Profile

SMALLEST_PACKET, LARGEST_PACKET = 11, 255
MOST_CHANNELS, MOST_RUNS, MOST_READINGS = 16, 32, 256
REGISTER_MASK = (1 << 32) - 1
# By its code, the value at which a register wraps. The first is never stated.
REGISTER_SIZES = (1 << 32, *(1 << n for n in range(8, 32)), *(10**n for n in range(3, 10)))
# Of the cycle in which a packet's time repeats, this power of two lies after it was received.
AHEAD_SHIFT = 4

_CHANNEL_BITS, _SIZE_BITS, _ROUND_BITS, _MOST_LOW_BITS = 4, 5, 4, 17
_CHANNEL_ORDER, _MULTIPLE_ORDER, _BOUND_ORDER, _SLOTS_ORDER = 1, 2, 3, 4
# An amount's width is usually from 1 to 15 above these.
_WHOLE_WIDTHS, _GAINED_WIDTHS, _WIDTH_BITS, _RARE_WIDTH_BITS = 13, 3, 4, 6
# The choices, with their cumulative frequencies. The last of each is followed by a number.
_LENGTHS = np.array([0, 1, 2, 4, 8, 16, 24, 48, 96])
_LENGTH_ODDS = np.cumsum([0, 2, 2, 1, 3, 2, 5, 2, 2, 3, 10])
_DIVISORS = np.array([1, COMMON_DIVISOR, 0])
_DIVISOR_ODDS = np.cumsum([0, 7, 6, 2, 1])

# A run has `length` readings from the slot `start`, at which its register is `register`. One with
# no readings is a mark. The first line is as in a frame's header, but a divisor of 0 says that
# all readings are 0. A run with `context` has `span` acknowledged readings that end `lag` slots
# before it, where the register was `base`. `size` is a code of REGISTER_SIZES.
_FIELDS = (
    "length width context divisor bound reach lowering negative escapes "
    "left channel start register net size lag span base digest"
)
RUN = np.dtype([(name, np.int64) for name in _FIELDS.split()])
Run = Any


@inlined
def end_of(run: Run) -> int:
    return int(run.start + run.length)


@inlined
def is_predicted(run: Run) -> bool:
    return bool(run.length and run.divisor)


@inlined
def _find(choices: Longs, value: int) -> int:
    index = 0
    while index < len(choices) and choices[index] != value:
        index += 1
    return index


@kernel
def _put_choice(coder: Coder, data: Bytes, value: int, choices: Longs, odds: Longs) -> bool:
    """Returns whether the value is none of the choices."""
    index = _find(choices, value)
    put(coder, data, odds[index], odds[index + 1] - odds[index], odds[-1])
    return index == len(choices)


@kernel
def _take_choice(coder: Coder, data: Bytes, choices: Longs, odds: Longs) -> int:
    """Returns -1 for none of the choices."""
    (count, unit), index = peek(coder, odds[-1]), 0
    while odds[index + 1] <= count:
        index += 1
    take(coder, data, odds[index], odds[index + 1] - odds[index], unit)
    return int(choices[index]) if index < len(choices) else -1


@kernel
def _put_signed(coder: Coder, data: Bytes, value: int, order: int) -> None:
    put_bits(coder, data, wide(value < 0), wide(1))
    put_number(coder, data, abs(value), order)


@kernel
def _take_signed(coder: Coder, data: Bytes, order: int) -> int:
    negative = take_bits(coder, data, wide(1))
    size = take_number(coder, data, order)
    return -size if negative else size


@kernel
def put_header(coder: Coder, data: Bytes, profile: Profile, run: Run, before: Run) -> None:
    """`before` is the packet's previous run. For the first, its channel is -1."""
    _put_place(coder, data, profile, run, before)
    if not run.length:
        put_bits(coder, data, run.channel << 1 | run.net, wide(_CHANNEL_BITS + 1))
        put_bits(coder, data, run.size << 32 | run.register, wide(_SIZE_BITS + 32))
        return
    put_flag(coder, data, run.channel != before.channel + 1)
    if run.channel != before.channel + 1:
        put_number(coder, data, run.channel, wide(_CHANNEL_ORDER))
    put_flag(coder, data, run.net + run.size + run.width > 0)
    if run.net or run.size or run.width:
        put_bits(coder, data, run.net, wide(1))
        put_bits(coder, data, run.negative, run.net)
        put_bits(coder, data, wide(run.size > 0), wide(1))
        put_bits(coder, data, run.size, _SIZE_BITS if run.size else 0)
        put_number(coder, data, run.width, wide(0))
    if _put_choice(coder, data, run.divisor, _DIVISORS, _DIVISOR_ODDS):
        put_number(coder, data, run.divisor - 2, wide(NUMBER_ORDER))
    if run.divisor:
        put_flag(coder, data, run.bound != profile.bound)
        if run.bound != profile.bound:
            put_number(coder, data, run.bound, wide(_BOUND_ORDER))
    if run.reach:
        put_bits(coder, data, run.lowering, bit_length(2 * run.reach))
        _put_signed(coder, data, run.left, bit_length(run.reach))
    put_flag(coder, data, run.context > 0)
    if run.context:
        _put_slots(coder, data, run.lag, run.length)
        put_flag(coder, data, run.span != profile.depth)
        if run.span != profile.depth:
            _put_slots(coder, data, run.span, run.length)
    _put_register(coder, data, run)


@kernel
def take_header(
    coder: Coder, data: Bytes, profile: Profile, run: Run, before: Run, received: int
) -> None:
    """`run` starts as zeros. With context, its `register` is only what was gained since `base`."""
    take_place(coder, data, profile, run, before, received)
    if not run.length:
        run.channel, run.net = divmod(take_bits(coder, data, wide(_CHANNEL_BITS + 1)), 2)
        run.size, run.register = divmod(take_bits(coder, data, wide(_SIZE_BITS + 32)), 1 << 32)
        return
    run.channel, run.escapes = before.channel + 1, 1
    if take_flag(coder, data):
        run.channel = take_number(coder, data, wide(_CHANNEL_ORDER))
    if take_flag(coder, data):
        run.net = take_bits(coder, data, wide(1))
        run.negative = take_bits(coder, data, run.net)
        run.size = take_bits(coder, data, _SIZE_BITS * take_bits(coder, data, wide(1)))
        run.width = take_number(coder, data, wide(0))
    run.divisor = _take_choice(coder, data, _DIVISORS, _DIVISOR_ODDS)
    if run.divisor < 0:
        run.divisor = take_number(coder, data, wide(NUMBER_ORDER)) + 2
    if run.divisor:
        own = take_flag(coder, data)
        run.bound = take_number(coder, data, wide(_BOUND_ORDER)) if own else profile.bound
        run.reach = min(run.bound, LARGEST_BOUND) // run.divisor
    if run.reach:
        run.lowering = take_bits(coder, data, bit_length(2 * run.reach))
        run.left = _take_signed(coder, data, bit_length(run.reach))
    run.context = take_flag(coder, data)
    if run.context:
        run.lag = _take_slots(coder, data, run.length)
        run.span = _take_slots(coder, data, run.length) if take_flag(coder, data) else profile.depth
    if not _is_valid(run, profile):
        fail(coder)
        return
    _take_register(coder, data, run)


@inlined
def _is_valid(run: Run, profile: Profile) -> bool:
    lattice = run.divisor < 1 << 31 and run.bound <= LARGEST_BOUND and run.lowering <= 2 * run.reach
    context = not run.context or (run.lag < profile.depth and 0 < run.span <= profile.depth)
    return bool(lattice and context and run.channel < MOST_CHANNELS and run.width <= _MOST_LOW_BITS)


@kernel
def _put_place(coder: Coder, data: Bytes, profile: Profile, run: Run, before: Run) -> None:
    if before.channel >= 0:
        same = run.start == before.start and run.length == before.length
        put_bits(coder, data, wide(same), wide(1))
        if same:
            return
    if _put_choice(coder, data, run.length, _LENGTHS, _LENGTH_ODDS):
        put_number(coder, data, run.length - 1, wide(_SLOTS_ORDER))
    if before.channel >= 0:
        _put_signed(coder, data, end_of(run) - end_of(before), wide(_SLOTS_ORDER))
        return
    is_round = run.length > 0 and end_of(run) % (1 << _ROUND_BITS) == 0
    put_bits(coder, data, wide(is_round), wide(run.length > 0))
    dropped = _ROUND_BITS if is_round else 0
    put_bits(coder, data, end_of(run) >> dropped, profile.time_bits - dropped)


@kernel
def take_place(
    coder: Coder, data: Bytes, profile: Profile, run: Run, before: Run, received: int
) -> None:
    """Reads the run's `start` and `length`. `received` is in seconds."""
    if before.channel >= 0 and take_bits(coder, data, wide(1)):
        run.start, run.length = before.start, before.length
        return
    run.length = _take_choice(coder, data, _LENGTHS, _LENGTH_ODDS)
    if run.length < 0:
        run.length = take_number(coder, data, wide(_SLOTS_ORDER)) + 1
    if before.channel >= 0:
        end = end_of(before) + _take_signed(coder, data, wide(_SLOTS_ORDER))
    else:
        dropped = _ROUND_BITS * take_bits(coder, data, wide(run.length > 0))
        stated, cycle = take_bits(coder, data, profile.time_bits - dropped), 1 << profile.time_bits
        latest = received // profile.interval + (cycle >> AHEAD_SHIFT)
        end = latest - (latest - (stated << dropped)) % cycle
    run.start = end - run.length
    # The meter's time has 32 bits.
    if run.length > MOST_READINGS or run.start < 0 or end > REGISTER_MASK // profile.interval:
        run.length = 0
        fail(coder)


@kernel
def _put_slots(coder: Coder, data: Bytes, slots: int, length: int) -> None:
    """A meter that sends at regular times has only multiples of its runs' length."""
    put_flag(coder, data, slots % length > 0)
    if slots % length:
        put_number(coder, data, slots, wide(NUMBER_ORDER))
    else:
        put_number(coder, data, slots // length, wide(_MULTIPLE_ORDER))


@kernel
def _take_slots(coder: Coder, data: Bytes, length: int) -> int:
    if take_flag(coder, data):
        return take_number(coder, data, wide(NUMBER_ORDER))
    return take_number(coder, data, wide(_MULTIPLE_ORDER)) * length


@kernel
def _put_register(coder: Coder, data: Bytes, run: Run) -> None:
    if run.context and not run.lag:
        return
    amount = run.register - run.base & REGISTER_MASK if run.context else run.register
    if run.context and run.net:
        put_bits(coder, data, amount >> 31, wide(1))
        amount = min(amount, -amount & REGISTER_MASK)
    if run.divisor > 1:
        put_flag(coder, data, amount % run.divisor > 0)
        amount //= 1 if amount % run.divisor else run.divisor
    width = bit_length(amount)
    field = width - (_GAINED_WIDTHS if run.context else _WHOLE_WIDTHS)
    rare = width > 0 and not 0 < field < 1 << _WIDTH_BITS
    put_flag(coder, data, rare)
    if rare:
        put_bits(coder, data, width, wide(_RARE_WIDTH_BITS))
    else:
        put_bits(coder, data, max(field, 0), wide(_WIDTH_BITS))
    put_bits(coder, data, amount, width - 1)


@kernel
def _take_register(coder: Coder, data: Bytes, run: Run) -> None:
    if run.context and not run.lag:
        return
    negative = take_bits(coder, data, run.context & run.net)
    scale = run.divisor if run.divisor > 1 and not take_flag(coder, data) else 1
    if take_flag(coder, data):
        width = take_bits(coder, data, wide(_RARE_WIDTH_BITS))
    else:
        width = take_bits(coder, data, wide(_WIDTH_BITS))
        if width:
            width += _GAINED_WIDTHS if run.context else _WHOLE_WIDTHS
    if width > 32:
        fail(coder)
    elif width:
        amount = (1 << width - 1 | take_bits(coder, data, width - 1)) * scale
        run.register = -amount if negative else amount
        if amount > REGISTER_MASK:
            fail(coder)
