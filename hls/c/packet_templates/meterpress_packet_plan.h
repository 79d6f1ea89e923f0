/* A run, and how the encoder rounds its readings. Not for use by firmware. */
#ifndef METERPRESS_PACKET_PLAN_H
#define METERPRESS_PACKET_PLAN_H

#include "meterpress_packet_format.h"

/* Fewer readings than this often share a divisor by chance, and it is not worth its bits. */
#define LEAST_FOR_ANY_DIVISOR $least_for_any_divisor
/* Readings over 2^(SYMBOL_BITS - MEAN_BITS) times the mean are escaped. */
#define MEAN_BITS $mean_bits

/* With no readings it is a mark. `span` is 0 unless it has a context, which ends `lag` slots before it
 * at the register `base`. */
typedef struct {
    const uint32_t *totals; /* one more than its readings */
    unsigned length;
    uint16_t lag, span;
    uint8_t channel, size_code, net, was_sent, all_zero;
    uint32_t start, bound, base;
    lattice points;
} offer;

INLINED int32_t gain_at(const uint32_t *totals) { return (int32_t)(totals[1] - totals[0]); }

/* The sum of the readings less that of their points. With 256 errors under 2^22, it fits. */
SHARED int32_t left_over(const offer *run) {
    int32_t left = 0;
    for (const uint32_t *total = run->totals, *end = total + run->length; total != end; total++) {
        const int32_t count = gain_at(total);
        const int32_t error = (int32_t)(magnitude(count) - point_size(&run->points, magnitude(count)));
        left += count < 0 ? -error : error;
    }
    return left;
}

/* Makes all that is left over the points' to settle. */
RARE void start_settling(offer *run) {
    const int32_t left = run->points.reach ? left_over(run) : 0;
    run->points.left = magnitude(left);
    run->points.left_negative = left < 0;
}

/* Bisects for a lowering at which the sum of the errors rises through 0. */
RARE void balance(offer *run) {
    uint32_t low = 0, high = 2 * run->points.reach + 1, best = 0, least = magnitude(left_over(run));
    for (int tries = 0; tries < MOST_LOWERINGS && least && high - low > 1; tries++) {
        const uint32_t lowering = (low + high) / 2;
        set_lowering(&run->points, lowering);
        const int32_t left = left_over(run);
        if (magnitude(left) < least) {
            least = magnitude(left);
            best = lowering;
        }
        if (left > 0) {
            high = lowering;
        } else {
            low = lowering;
        }
    }
    set_lowering(&run->points, best);
}

/* It is 0 if all readings are. */
RARE uint32_t divisor_of(const offer *run) {
    uint32_t common = 0;
    divider by;
    set_divider(&by, UINT32_MAX); /* which divides no size but 0 */
    for (unsigned slot = 0; slot < run->length && common != 1; slot++) {
        const uint32_t size = magnitude(gain_at(run->totals + slot));
        if (divide_by(size, &by) * by.divisor != size) {
            set_divider(&by, common = common_divisor(size, common));
        }
    }
    if (common && run->length < LEAST_FOR_ANY_DIVISOR) {
        return divide(common, COMMON_DIVISOR) * COMMON_DIVISOR == common ? COMMON_DIVISOR : 1;
    }
    return common;
}

RARE int low_bits_of(const offer *run, uint32_t largest) {
    const int for_the_largest = bit_length(quotient_size(&run->points, largest) >> SYMBOL_BITS);
    uint64_t sizes = 0;
    for (unsigned slot = 0; for_the_largest && slot < run->length; slot++) {
        sizes += quotient_size(&run->points, magnitude(gain_at(run->totals + slot)));
    }
    const int bits = sizes >> 32 ? 32 + bit_length((uint32_t)(sizes >> 32)) : bit_length((uint32_t)sizes);
    return (int)larger(smaller(for_the_largest, bits - bit_length(run->length) - MEAN_BITS), 0);
}

/* The plan also holds for any run of the first of these readings. */
SHARED void plan_run(offer *run, uint32_t bound) {
    int32_t least = INT32_MAX, greatest = INT32_MIN;
    int has_zero = 0;
    for (const uint32_t *total = run->totals, *end = total + run->length; total != end; total++) {
        const int32_t count = gain_at(total);
        least = smaller(least, count);
        greatest = larger(greatest, count);
        has_zero |= !count;
    }
    const uint32_t largest = (uint32_t)larger(greatest, -least), divisor = divisor_of(run);
    lattice *points = &run->points;
    run->bound = least == greatest || largest + bound > INT32_MAX ? 0 : bound;
    run->all_zero = !divisor;
    set_step(points, is_worth_stating(divisor, run->bound) ? divisor : 1, run->bound);
    set_lowering(points, 0);
    /* At so wide a bound, telling zeros from the rest could cost more than all else in the run. */
    if (points->reach && !(has_zero && 2 * points->reach * points->divisor >= largest)) {
        balance(run);
    }
    points->negative = quotient_of(points, least) < 0;
    points->low_bits = low_bits_of(run, largest);
}

#endif
