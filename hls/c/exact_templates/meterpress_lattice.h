/* How readings become quotients within a bound, in a way that keeps their sum. Not for use by
 * firmware.
 *
 * A reading is rounded to a point: 0, or a multiple of the step less the lowering. The lowering is
 * chosen so that the errors cancel. If too much is left over, some points move to settle it.
 * Lengths are kept in counts, not in multiples of the divisor, so a reading takes one division. */
#ifndef METERPRESS_LATTICE_H
#define METERPRESS_LATTICE_H

#include "meterpress_bits.h"
#include "meterpress_predictor.h"

#define TOLERANCE_BITS $tolerance_bits
#define MOST_LOWERINGS $most_lowerings

#define EACH_READING(slot, window) \
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++) \
        if (!IS_MISSING(window, slot))

/* What is known of a window at any bound. */
typedef struct {
    const meterpress_window *window;
    int32_t least, greatest;
    uint32_t present, common_divisor;
    int has_zero;
    int64_t total;
} survey;

typedef struct {
    divider step;
    uint32_t least_size, raising; /* a quotient is 0 below the one, and else has the other added */
    int low_bits, negative;
    uint32_t divisor, reach, lowering; /* the last two in multiples of the first */
    /* What is left to settle, in counts. */
    int settles, left_negative;
    uint64_t left;
} lattice;

INLINED uint64_t long_magnitude(int64_t value) { return (uint64_t)(value < 0 ? -value : value); }

RARE uint32_t common_divisor(uint32_t a, uint32_t b) {
    while (b) {
        const uint32_t remainder = a - divide(a, b) * b;
        a = b;
        b = remainder;
    }
    return a;
}

SHARED void take_survey(const meterpress_window *window, survey *found) {
    int32_t least = INT32_MAX, greatest = INT32_MIN;
    uint32_t present = 0, common = 0;
    int64_t total = 0;
    divider by;
    set_divider(&by, UINT32_MAX); /* which divides no size but 0 */
    found->has_zero = 0;
    EACH_READING(slot, window) {
        const int32_t count = window->counts[slot];
        const uint32_t size = magnitude(count);
        least = smaller(least, count);
        greatest = larger(greatest, count);
        total += count;
        present++;
        if (UNLIKELY(!size)) {
            found->has_zero = 1;
        } else if (UNLIKELY(divide_by(size, &by) * by.divisor != size)) {
            set_divider(&by, common = common_divisor(size, common));
        }
    }
    found->window = window;
    found->least = least;
    found->greatest = greatest;
    found->present = present;
    found->common_divisor = common;
    found->total = total;
}

/* The size is first rounded to a multiple of the divisor, as one from the context may need. */
INLINED uint32_t quotient_size(const lattice *points, uint32_t size) {
    return size < points->least_size ? 0 : divide_by(size + points->raising, &points->step);
}

INLINED int32_t quotient_of(const lattice *points, int32_t count) {
    const uint32_t size = quotient_size(points, magnitude(count));
    return (int32_t)(count < 0 ? 0 - size : size);
}

INLINED uint32_t point_size(const lattice *points, uint32_t size) {
    const uint32_t quotient = quotient_size(points, size);
    return quotient ? quotient * points->step.divisor - points->lowering * points->divisor : 0;
}

/* Sets the lowering, and returns the sum of the readings less that of their points. */
SHARED int64_t lower(lattice *points, const survey *found, uint32_t lowering) {
    const meterpress_window *window = found->window;
    const int gaps = found->present < METERPRESS_READINGS;
    int64_t left = 0;
    points->lowering = lowering;
    points->raising = points->divisor / 2 + (points->reach + lowering) * points->divisor;
    if (!points->reach) {
        return 0;
    }
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++) {
        if (UNLIKELY(gaps) && IS_MISSING(window, slot)) {
            continue;
        }
        const int32_t count = window->counts[slot];
        if (UNLIKELY(count < 0)) {
            left -= (int32_t)(magnitude(count) - point_size(points, magnitude(count)));
        } else {
            left += (int32_t)((uint32_t)count - point_size(points, (uint32_t)count));
        }
    }
    return left;
}

RARE void plan(lattice *points, const survey *found, uint32_t bound, int exact_total) {
    /* A divisor has to pay for its place in the header. */
    uint32_t divisor = found->common_divisor;
    if (!divisor || divisor <= 2 * (bound - divide(bound, divisor) * divisor) + 1 + bound / 4) {
        divisor = 1;
    }
    const uint32_t reach = divide(bound, divisor);
    const uint32_t below = magnitude(smaller(found->least, 0)), above = (uint32_t)larger(found->greatest, 0);
    const uint32_t largest = below > above ? below : above;
    points->divisor = divisor;
    points->reach = reach;
    points->least_size = divisor - divisor / 2;
    set_divider(&points->step, (2 * reach + 1) * divisor);

    /* Bisects for a lowering at which the sum of the errors rises through 0. At a very wide bound,
     * telling zeros from the rest could cost more than all else in the frame. */
    const int most = found->has_zero && 2 * reach * divisor >= largest ? 0 : MOST_LOWERINGS;
    uint32_t low = 0, high = 2 * reach + 1, lowering = 0, best = 0;
    points->left = UINT64_MAX;
    for (int tries = 0; tries == 0 || (tries <= most && lowering != low); tries++) {
        const int64_t left = lower(points, found, lowering);
        if (long_magnitude(left) < points->left) {
            points->left = long_magnitude(left);
            points->left_negative = left < 0;
            best = lowering;
        }
        if (tries && left > 0) {
            high = lowering;
        } else {
            low = lowering;
        }
        lowering = (low + high) / 2;
    }
    points->lowering = best;
    points->raising = divisor / 2 + (reach + best) * divisor;

    points->negative = quotient_size(points, below) != 0;
    points->low_bits = bit_length(quotient_size(points, largest) >> SYMBOL_BITS);
    points->settles = exact_total || points->left > long_magnitude(found->total) >> TOLERANCE_BITS;
    if (!points->settles) {
        points->left = 0;
    }
}

/* The size of a reading's point once it has moved, if the reading lies beyond it in the direction
 * of what is left. The move is taken off that. */
SHARED uint32_t settle(lattice *points, int32_t count, uint32_t point) {
    const uint32_t size = magnitude(count), reach = points->reach * points->divisor;
    const int outwards = (count < 0) == points->left_negative;
    if (outwards ? size <= point : size >= point) {
        return point;
    }
    uint32_t move = points->left < reach ? (uint32_t)points->left : reach;
    if (!outwards && move > point) {
        move = point;
    }
    points->left -= move;
    return outwards ? point + move : point - move;
}

#endif
