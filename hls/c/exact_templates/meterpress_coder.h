/* The range coder of exact frames. Not for use by firmware. */
#ifndef METERPRESS_CODER_H
#define METERPRESS_CODER_H

#include "meterpress_exact.h"

#define STATE_BITS $state_bits
#define NUMBER_WIDTH_BITS $number_width_bits
#define STATE_TOP ((uint64_t)1 << STATE_BITS)

/* Bytes past the frame's end are counted in `size`, but not written. */
typedef struct {
    uint64_t low, range;
    uint8_t *frame;
    size_t size;
} coder;

static int bit_length(uint64_t value) {
    int bits = 0;
    for (; value; value >>= 1) {
        bits++;
    }
    return bits;
}

/* By hand, since a 32-bit core would call a library for it. */
static uint64_t divide(uint64_t dividend, uint32_t divisor) {
    uint32_t quotient = (uint32_t)(dividend >> 17) / divisor;
    uint32_t remainder = (uint32_t)(dividend >> 17) % divisor, low_bits = 0;
    for (int place = 16; place >= 0; place--) {
        remainder = remainder << 1 | ((uint32_t)dividend >> place & 1);
        low_bits = low_bits << 1 | (remainder >= divisor);
        remainder -= remainder >= divisor ? divisor : 0;
    }
    return (uint64_t)quotient << 17 | low_bits;
}

static void add(coder *out, uint64_t amount) {
    out->low += amount;
    if (out->low >= STATE_TOP) {
        out->low -= STATE_TOP;
        for (size_t at = out->size - 1; at < METERPRESS_EXACT_BYTES && ++out->frame[at] == 0;) {
            at--;
        }
    }
}

static void emit_byte(coder *out) {
    if (out->size < METERPRESS_EXACT_BYTES) {
        out->frame[out->size] = (uint8_t)(out->low >> (STATE_BITS - 8));
    }
    out->low = out->low << 8 & (STATE_TOP - 1);
    out->size++;
}

static void put(coder *out, uint32_t below, uint32_t count, uint32_t total) {
    const uint64_t unit = total == 2 ? out->range >> 1 : divide(out->range, total);
    add(out, unit * below);
    for (out->range = unit * count; out->range <= STATE_TOP >> 8; out->range <<= 8) {
        emit_byte(out);
    }
}

static void put_bits(coder *out, uint64_t value, int width) {
    while (width-- > 0) {
        put(out, (uint32_t)(value >> width) & 1, 1, 2);
    }
}

static void put_number(coder *out, uint64_t value) {
    put_bits(out, (uint64_t)bit_length(value), NUMBER_WIDTH_BITS);
    put_bits(out, value, bit_length(value) - 1);
}

/* With the fewest bytes after which anything could follow and decode the same. */
static size_t finish(coder *out) {
    uint64_t unit = STATE_TOP;
    int bytes = 0;
    for (; ((0 - out->low) & (unit - 1)) + unit > out->range; unit >>= 8) {
        bytes++;
    }
    add(out, (0 - out->low) & (unit - 1));
    while (bytes--) {
        emit_byte(out);
    }
    return out->size;
}

#endif
