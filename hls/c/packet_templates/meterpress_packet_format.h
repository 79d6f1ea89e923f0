/* What the encoder and the decoder of packets share. Not for use by firmware. */
#ifndef METERPRESS_PACKET_FORMAT_H
#define METERPRESS_PACKET_FORMAT_H

#include "meterpress_packet.h"
#include "meterpress_symbols.h"

typedef char meterpress_capacities_are_in_range[
    METERPRESS_VALUES >= 1 && METERPRESS_WIDTH >= 2 && METERPRESS_WIDTH <= 16000 && METERPRESS_DEPTH <= 16000 &&
    METERPRESS_QUEUE_WORDS >= 4 && METERPRESS_QUEUE_WORDS <= 16000 && METERPRESS_KEPT_PREDICTIONS >= 0 ? 1 : -1];

#define MOST_RUNS $most_runs
#define MOST_READINGS $most_readings
#define LARGEST_BOUND ${largest_bound}ul
#define CHECK_BYTES $check_bytes

/* The widths of fields, and the orders of numbers. */
enum { CHANNEL_BITS = 4, SIZE_BITS = 5, ROUND_BITS = 4, WIDTH_BITS = 4, RARE_WIDTH_BITS = 6 };
enum { CHANNEL_ORDER = 1, MULTIPLE_ORDER = 2, BOUND_ORDER = 3, SLOTS_ORDER = 4, NUMBER_ORDER = 5 };
/* An amount's width is usually from 1 to 15 above one of these. */
enum { WHOLE_WIDTHS = 13, GAINED_WIDTHS = 3 };

/* The values that have a symbol of their own, and the counts below each. One more symbol stands for
 * all others, and the total follows it. */
typedef struct {
    uint8_t count, values[9], below[11];
} choice;
#define COMMON_DIVISOR 10
#define LENGTHS {9, {0, 1, 2, 4, 8, 16, 24, 48, 96}, {0, 2, 4, 5, 8, 10, 15, 17, 19, 22, 32}}
#define DIVISORS {3, {1, COMMON_DIVISOR, 0}, {0, 7, 13, 15, 16}}

/* The value at which a register wraps, by its code of SIZE_BITS. For 2^32 it is 0. */
RARE uint32_t register_size_of(unsigned code) {
    if (code <= 24) {
        return code ? (uint32_t)128 << code : 0;
    }
    uint32_t size = 1000;
    for (; code > 25; code--) {
        size *= 10;
    }
    return size;
}

/* Numbers in a blob, a downlink and a check have their highest byte first. */
INLINED unsigned two_bytes(const uint8_t *at) {
    unsigned high = (unsigned)at[0] << 8;
#if !SIMD
    /* Otherwise GCC joins them the other way round, and then swaps them. */
    OPAQUE(high);
#endif
    return high | at[1];
}

INLINED uint32_t four_bytes(const uint8_t *at) {
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

#define CRC_START 0xFFFFu

/* Takes the low `bytes` of `value` into a CRC-16 with the polynomial 0x1021, a byte at a time. */
SHARED uint16_t with_number(uint16_t crc, uint32_t value, int bytes) {
    for (int shift = 8 * bytes; shift;) {
        shift -= 8;
        unsigned top = (uint8_t)(crc >> 8 ^ value >> shift);
        top ^= top >> 4;
        crc = (uint16_t)((unsigned)crc << 8 ^ top << 12 ^ top << 5 ^ top);
    }
    return crc;
}

/* A context's digest starts like this, and then takes each kept reading. */
RARE uint16_t digest_start(unsigned channel, uint32_t end, size_t span, uint32_t end_register) {
    const uint16_t crc = with_number(with_number(CRC_START, channel, 1), end, 4);
    return with_number(with_number(crc, (uint32_t)span, 2), end_register, 4);
}

INLINED uint16_t with_kept(uint16_t digest, int16_t kept) {
    const uint32_t count = (uint32_t)count_of(kept);
    return with_number(digest, count ^ count >> 16, 2);
}

/* What a packet's check takes from its runs. The digests come last in it, but a CRC is linear. So
 * their own CRC from 0 is all that need be kept. */
typedef struct {
    uint32_t first_end;
    uint16_t digests, contexts;
} covered;

INLINED void cover_digest(covered *runs, uint16_t digest) {
    runs->digests = with_number(runs->digests, digest, 2);
    runs->contexts++;
}

RARE uint16_t check_of(const meterpress_model *model, const uint8_t *body, size_t size, const covered *runs) {
    uint16_t crc = with_number(CRC_START, model->identity, 4);
    for (size_t at = 0; at < size; at++) {
        crc = with_number(crc, body[at], 1);
    }
    crc = with_number(crc, runs->first_end, 4);
    for (unsigned left = runs->contexts; left; left--) {
        crc = with_number(crc, 0, 2);
    }
    return crc ^ runs->digests;
}

/* Whether a symbol, as the row holds it, stands for all beyond it too. */
INLINED int is_escape(uint32_t held) { return held == 0 || held == 2 * SYMBOLS - 1; }

#endif
