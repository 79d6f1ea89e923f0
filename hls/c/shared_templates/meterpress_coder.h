/* The range coder of exact frames and packets. Not for use by firmware. */
#ifndef METERPRESS_CODER_H
#define METERPRESS_CODER_H

#include "meterpress_bits.h"

#define FLAG_ODDS $flag_odds

/* The code so far is `size` bytes, then the `bits` low bits of `pending`, and then `low`. Bytes past
 * the `room` are counted, but not written. */
typedef struct {
    uint32_t low, range, pending;
    int bits;
    uint8_t *frame;
    size_t size, room;
} coder;

INLINED void start_writing(coder *out, uint8_t *frame, size_t room, uint32_t first_byte) {
    out->low = first_byte << 31;
    out->range = (uint32_t)1 << 31;
    out->pending = first_byte >> 1;
    out->bits = 7;
    out->frame = frame;
    out->size = 0;
    out->room = room;
}

/* Adds `amount` to the code, and moves on by 0 to 25 bits. */
SHARED void add_and_shift(coder *out, uint32_t amount, int shift) {
    const uint32_t low = out->low + amount;
    uint32_t pending = out->pending + (low < amount);
    int bits = out->bits;
    if (pending >> bits) {
        pending = 0;
        for (size_t at = out->size - 1; at < out->room && ++out->frame[at] == 0;) {
            at--;
        }
    }
    pending = pending << shift | low >> 1 >> (31 - shift);
    out->low = low << shift;
    for (bits += shift; bits >= 8; out->size++) {
        bits -= 8;
        if (out->size < out->room) {
            out->frame[out->size] = (uint8_t)(pending >> bits);
        }
        pending &= ((uint32_t)1 << bits) - 1;
    }
    out->pending = pending;
    out->bits = bits;
}

/* Keeps `range` of the coder's range, from `start` on. */
INLINED void narrow(coder *out, uint32_t start, uint32_t range) {
    const int shift = leading_zeros(range);
    out->range = range << shift;
    add_and_shift(out, start, shift);
}

INLINED void put(coder *out, uint32_t below, uint32_t count, uint32_t total) {
    const uint32_t unit = divide(out->range, total);
    narrow(out, unit * below, unit * count);
}

/* The `width` low bits of `value`; at most 32. */
SHARED void put_bits(coder *out, uint32_t value, int width) {
    while (width-- > 0) {
        const uint32_t unit = out->range >> 1;
        out->range = unit << 1;
        add_and_shift(out, value >> width & 1 ? unit : 0, 1);
    }
}

/* Returns the flag. */
SHARED int put_flag(coder *out, int flag) {
    const uint32_t unit = out->range / FLAG_ODDS, usual = unit * (FLAG_ODDS - 1);
    narrow(out, flag ? usual : 0, flag ? unit : usual);
    return flag;
}

/* In the Exp-Golomb code of an order under 32. */
RARE void put_long_number(coder *out, uint64_t value, int order) {
    const uint64_t raised = value + ((uint32_t)1 << order);
    const uint32_t high = (uint32_t)(raised >> 32), low = (uint32_t)raised;
    const int high_bits = bit_length(high), low_bits = high ? 32 : bit_length(low);
    for (int zeros = high_bits + low_bits - 1 - order; zeros; zeros--) {
        put_bits(out, 0, 1);
    }
    put_bits(out, high, high_bits);
    put_bits(out, low, low_bits);
}

RARE void put_number(coder *out, uint32_t value, int order) { put_long_number(out, value, order); }

/* With the fewest bytes after which anything could follow and decode the same. Returns the size. */
RARE size_t finish(coder *out) {
    int shift = 8 - out->bits;
    uint32_t unit = (uint32_t)1 << (32 - shift);
    for (; ((0 - out->low) & (unit - 1)) > out->range - unit; unit >>= 8) {
        shift += 8;
    }
    add_and_shift(out, (0 - out->low) & (unit - 1), shift);
    return out->size;
}

#endif
