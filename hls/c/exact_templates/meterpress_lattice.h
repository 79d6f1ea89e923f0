/* Plans a window's lattice, which meterpress_symbols.h describes. Not for use by firmware. */
#ifndef METERPRESS_LATTICE_H
#define METERPRESS_LATTICE_H

#include "meterpress_predictor.h"

#define TOLERANCE_BITS $tolerance_bits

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

INLINED uint64_t long_magnitude(int64_t value) { return (uint64_t)(value < 0 ? -value : value); }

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

/* Sets the lowering, and returns the sum of the readings less that of their points. */
SHARED int64_t lower(lattice *points, const survey *found, uint32_t lowering) {
    const meterpress_window *window = found->window;
    const int gaps = found->present < METERPRESS_READINGS;
    int64_t left = 0;
    set_lowering(points, lowering);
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
    const uint32_t divisor = is_worth_stating(found->common_divisor, bound) ? found->common_divisor : 1;
    set_step(points, divisor, bound);
    const uint32_t reach = points->reach;
    const uint32_t below = magnitude(smaller(found->least, 0)), above = (uint32_t)larger(found->greatest, 0);
    const uint32_t largest = below > above ? below : above;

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
    set_lowering(points, best);

    points->negative = quotient_size(points, below) != 0;
    points->low_bits = bit_length(quotient_size(points, largest) >> SYMBOL_BITS);
    points->settles = exact_total || points->left > long_magnitude(found->total) >> TOLERANCE_BITS;
    if (!points->settles) {
        points->left = 0;
    }
}

#endif
