/* Keeps the predictor's row of symbols, from the context and the window. Not for use by firmware. */
#ifndef METERPRESS_HISTORY_H
#define METERPRESS_HISTORY_H

#include "meterpress_lattice.h"

typedef struct {
    const meterpress_context *context; /* or NULL */
    const meterpress_window *window;
    const lattice *points;
    const int16_t *quick; /* the context's readings if `fill_quickly` may take them, or else NULL */
} sources;

/* Each has its first age and place. The first starts at age 1. */
static const struct stretch {
    uint16_t age, place, length;
} stretches[] = {$stretches};
#define STRETCHES (int)(sizeof stretches / sizeof *stretches)

/* What the row holds for a slot, which is below 0 in the context. */
SHARED uint16_t held_at(const sources *from, ptrdiff_t slot) {
    int32_t count;
    if (SIMD && slot < 0 && from->quick) {
        const uint32_t size = (uint32_t)(from->quick[METERPRESS_CONTEXT_SLOTS + slot] - 1);
        if (size < SYMBOLS) {
            return (uint16_t)(SYMBOLS + quotient_size(from->points, size));
        }
    }
    if (slot >= 0) {
        if (IS_MISSING(from->window, (size_t)slot)) {
            return UNKNOWN;
        }
        count = from->window->counts[slot];
    } else {
        if (!from->context || !from->context->kept[METERPRESS_CONTEXT_SLOTS + slot]) {
            return UNKNOWN;
        }
        count = count_of(from->context->kept[METERPRESS_CONTEXT_SLOTS + slot]);
    }
    return held_of(from->points, quotient_of(from->points, count));
}

/* Returns whether anything in the context is known. */
RARE int start_history(history *past, sources *from) {
    const lattice *points = from->points;
    from->quick = from->context && !points->low_bits && points->step.divisor < SYMBOLS / 2 ? from->context->kept : NULL;
    past->row = past->buffer + SPARE + SLIDES;
    for (const struct stretch *each = stretches; each != stretches + STRETCHES; each++) {
        for (size_t n = 0; n < each->length; n++) {
            past->row[each->place + n] = held_at(from, -(ptrdiff_t)(each->age + n));
        }
    }
    past->reach = smaller(bit_length(points->reach), MOST_COUNTED);
    past->coarseness = smaller(bit_length(points->divisor - 1) + past->reach + points->low_bits, MOST_COUNTED);
    past->predicted = 0;
    past->octave = 0;
    UNROLLED for (int index = 0; index < AVERAGES; index++) {
        past->averages[index] = 0;
    }
    past->last = SYMBOLS;
    past->fresh = 0;
    for (ptrdiff_t age = 1; from->context && age <= METERPRESS_CONTEXT_SLOTS; age++) {
        if (from->context->kept[METERPRESS_CONTEXT_SLOTS - age]) {
            past->last = held_at(from, -age);
            while (past->fresh < MOST_COUNTED && from->context->kept[METERPRESS_CONTEXT_SLOTS - 1 - past->fresh]) {
                past->fresh++;
            }
            return 1;
        }
    }
    return 0;
}

/* Fills the first place of the oldest stretches, while they are in the context, its readings are
 * their own codes, and their symbols need only a short division. Returns the stretch it stops at. */
SHARED const struct stretch *fill_quickly(uint16_t *row, const int16_t *context, const lattice *points, size_t slot) {
    const struct stretch *each = stretches + STRETCHES - 1;
    const uint16_t *kept = (const uint16_t *)context + slot;
    const uint32_t least = points->least_size, raising = points->raising;
    const divider step = COPY_OF(points->step);
    OPAQUE(kept);
    UNROLLED_IF_SIMD for (int left = STRETCHES - 1; left; left--, each--) {
        if (each->age <= slot) {
            break;
        }
        const uint32_t size = (uint32_t)kept[METERPRESS_CONTEXT_SLOTS - each->age] - 1;
        if (UNLIKELY(size >> SYMBOL_BITS)) {
            break;
        }
        uint32_t quotient = UNLIKELY(size < least) ? 0 : divide_short(size + raising, &step);
        OPAQUE(quotient);
        quotient += SYMBOLS;
        OPAQUE(quotient);
        row[each->place] = (uint16_t)quotient;
    }
    return each;
}

/* Moves on to `slot`, from the one before it, for which the row is to hold `held`. The first place
 * of each stretch is filled anew, over what slid out of the stretch before. */
INLINED void advance(history *past, const sources *from, size_t slot, uint16_t held) {
    uint16_t *row = past->row;
    if (row == past->buffer + SPARE) {
        row += SLIDES;
        for (size_t place = PLACES; place--;) {
            row[place] = past->buffer[SPARE + place];
        }
    }
    past->row = --row;
    row[0] = held;
    if (IS_UNKNOWN(held)) {
        past->fresh = 0;
    } else {
        past->last = held;
        past->fresh = smaller(past->fresh + 1, MOST_COUNTED);
    }

    const struct stretch *each = stretches + STRETCHES - 1;
    if (from->quick) {
        each = fill_quickly(row, from->quick, from->points, slot);
    }
    for (; each != stretches; each--) {
        row[each->place] = held_at(from, (ptrdiff_t)slot - (ptrdiff_t)each->age);
    }
}

#endif
