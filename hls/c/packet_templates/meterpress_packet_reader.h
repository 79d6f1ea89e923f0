/* The range decoder, and the items that are built on it. Not for use by firmware. */
#ifndef METERPRESS_PACKET_READER_H
#define METERPRESS_PACKET_READER_H

#include "meterpress_packet_format.h"

#define CODE_BITS 31
#define FLAG_TOTAL $flag_odds

/* `code` is always under `range`. After a refusal all the rest reads as zeros. */
typedef struct {
    const uint8_t *body;
    size_t size;
    uint32_t code, range;
    uint32_t read; /* bits, those past the body too */
    int refused;
} reader;

/* Returns whether the packet may still be valid. */
INLINED int require(reader *in, int condition) {
    if (!condition) {
        in->refused = 1;
        in->code = 0;
        in->size = 0;
    }
    return !in->refused;
}

/* Keeps `range` of the range, from `start` on. */
SHARED void narrow_to(reader *in, uint32_t start, uint32_t range) {
    in->code -= start;
    require(in, in->code < range);
    for (; range >> CODE_BITS == 0; range <<= 1, in->read++) {
        const uint32_t byte = in->read / 8 < in->size ? in->body[in->read / 8] : 0;
        in->code = in->code << 1 | (byte >> (7 - in->read % 8) & 1);
    }
    in->range = range;
}

INLINED void start_reading(reader *in, const uint8_t *body, size_t size) {
    in->body = body;
    in->size = size;
    in->code = in->read = 0;
    in->refused = 0;
    narrow_to(in, 0, 1);
}

/* At most 32. */
SHARED uint32_t take_bits(reader *in, int width) {
    uint32_t value = 0;
    for (; width > 0; width--) {
        const uint32_t unit = in->range / 2, bit = in->code >= unit;
        narrow_to(in, bit ? unit : 0, unit);
        value = value << 1 | bit;
    }
    return value;
}

SHARED int take_flag(reader *in) {
    const uint32_t unit = in->range / FLAG_TOTAL, usual = unit * (FLAG_TOTAL - 1);
    const int flag = in->code >= usual;
    narrow_to(in, flag ? usual : 0, flag ? unit : usual);
    return flag;
}

/* No valid packet has a number of 2^32 or more. */
SHARED uint32_t take_number(reader *in, int order) {
    uint32_t least = 0;
    int width = order;
    while (!take_bits(in, 1)) {
        if (!require(in, width < 32)) {
            return 0;
        }
        least += (uint32_t)1 << width++;
    }
    const uint32_t number = least + take_bits(in, width);
    return require(in, number >= least) ? number : 0;
}

/* For none of those listed, it is `least` plus a number of that order. */
SHARED uint32_t take_choice(reader *in, const choice *among, int order, uint32_t least) {
    const uint32_t unit = divide(in->range, among->below[among->count + 1]);
    unsigned index = 0;
    while (index < among->count && unit * among->below[index + 1] <= in->code) {
        index++;
    }
    narrow_to(in, unit * among->below[index], unit * (uint32_t)(among->below[index + 1] - among->below[index]));
    if (index < among->count) {
        return among->values[index];
    }
    const uint32_t number = take_number(in, order);
    return require(in, number <= UINT32_MAX - least) ? least + number : 0;
}

/* Whether the body ends as an encoder would have ended it. */
INLINED int is_finished(const reader *in) {
    const uint32_t zeros = in->read - 8 * (uint32_t)in->size;
    return !in->refused && zeros >= 24 && zeros < 40 && (zeros >= 32 || in->code >> zeros == 0);
}

#endif
