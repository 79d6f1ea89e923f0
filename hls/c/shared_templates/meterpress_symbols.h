/* From readings to symbols and their counts, as frames and packets both do it. Nothing here depends on
 * the model. Not for use by firmware. */
#ifndef METERPRESS_SYMBOLS_H
#define METERPRESS_SYMBOLS_H

#include "meterpress_bits.h"

#define SYMBOL_BITS $symbol_bits
#define SYMBOLS ((int32_t)1 << SYMBOL_BITS)
#define MOST_COUNTED $most_counted
#define TOO_FAR ((uint32_t)$too_far)
#define AVERAGE_FRAC $average_frac

/* The predictor's row holds a symbol plus SYMBOLS, or UNKNOWN. That is above every symbol, and below
 * every one if it is read as signed. */
#define UNKNOWN 0xFFFFu
#define IS_UNKNOWN(held) ((held) & 0x8000u)

/* As a branch, which takes fewer instructions and registers than GCC's own absolute value. */
INLINED uint32_t gap(uint32_t a, uint32_t b) {
    uint32_t difference = a - b;
    if ((int32_t)difference < 0) {
        difference = 0 - difference;
        OPAQUE(difference);
    }
    return difference;
}

/* A reading is rounded to a point: 0, or a multiple of the step less the lowering. The lowering is
 * chosen so that the errors cancel. If too much is left over, some points move to settle it.
 * Lengths are kept in counts, not in multiples of the divisor, so a reading takes one division. */
#define MOST_LOWERINGS $most_lowerings

typedef struct {
    divider step;
    uint32_t least_size, raising; /* a quotient is 0 below the one, and else has the other added */
    int low_bits, negative;
    uint32_t divisor, reach, lowering; /* the last two in multiples of the first */
    /* What is left to settle, in counts. */
    int settles, left_negative;
    uint64_t left;
} lattice;

RARE uint32_t common_divisor(uint32_t a, uint32_t b) {
    while (b) {
        const uint32_t remainder = a - divide(a, b) * b;
        a = b;
        b = remainder;
    }
    return a;
}

/* A divisor has to pay for its place in the header. */
INLINED int is_worth_stating(uint32_t divisor, uint32_t bound) {
    return divisor && divisor > 2 * (bound - divide(bound, divisor) * divisor) + 1 + bound / 4;
}

INLINED void set_step(lattice *points, uint32_t divisor, uint32_t bound) {
    points->divisor = divisor;
    points->reach = divide(bound, divisor);
    points->least_size = divisor - divisor / 2;
    set_divider(&points->step, (2 * points->reach + 1) * divisor);
}

INLINED void set_lowering(lattice *points, uint32_t lowering) {
    points->lowering = lowering;
    points->raising = points->divisor / 2 + (points->reach + lowering) * points->divisor;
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

/* What the row holds for a quotient. */
INLINED uint16_t held_of(const lattice *points, int32_t quotient) {
    const int32_t symbol = quotient >> points->low_bits;
    return (uint16_t)(SYMBOLS + smaller(larger(symbol, points->negative ? -SYMBOLS : 0), SYMBOLS - 1));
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

/* A context keeps 0 for an unknown reading, and otherwise 1 more than the code of its size, with
 * its sign. A size under SYMBOLS is its own code. Each octave above has a code for each value of
 * its top KEPT_BITS bits. */
#define KEPT_BITS $held_bits
#define OCTAVE ((uint32_t)1 << (KEPT_BITS - 1))
#define FIRST_DROPPED (SYMBOL_BITS + 1 - KEPT_BITS)

INLINED int16_t kept_of(uint32_t size, int negative) {
    uint32_t code = size < INT32_MAX ? size : INT32_MAX;
    if (code >= SYMBOLS) {
        const int dropped = bit_length(code) - KEPT_BITS;
        code = SYMBOLS + OCTAVE * (uint32_t)(dropped - FIRST_DROPPED) + (code >> dropped) - OCTAVE;
    }
    return (int16_t)(negative ? -1 - (int32_t)code : 1 + (int32_t)code);
}

INLINED int32_t count_of(int16_t kept) {
    uint32_t size = magnitude(kept) - 1;
    if (size >= SYMBOLS) {
        size = (OCTAVE + size % OCTAVE) << ((size - SYMBOLS) / OCTAVE + FIRST_DROPPED);
    }
    return kept < 0 ? -(int32_t)size : (int32_t)size;
}

/* The network's outputs are a distribution: a mixture of Laplace distributions. */
#define HIGHEST_WEIGHT $highest_weight
#define WEIGHT_SHIFT $weight_shift
#define HALVING_BITS $halving_bits
#define FRACTION_BITS $fraction_bits
#define MOST_HALVINGS (${farthest}ul >> HALVING_BITS)
#define WHOLE ((uint32_t)2 << FRACTION_BITS)
#define SUM_SHIFT $sum_shift
/* A centre is kept in halves, from the lower edge of the row's 0. */
#define CENTRE(value) (uint16_t)(2 * (value) + 1)

typedef struct {
    uint32_t below, count, total;
} frequencies;

/* A weight from its logarithm in eighths. */
INLINED uint32_t weight_of(uint32_t eighths) {
#if SIMD
    static const uint16_t weights[HIGHEST_WEIGHT + 1] = {$weights};
    return weights[eighths];
#else
    return (8 + eighths % 8) << eighths / 8 >> WEIGHT_SHIFT;
#endif
}

/* Twice a component's mass beyond a distance from its centre. The distance is scaled so that the mass
 * halves with each 2^shift of it. `all` is its weight times WHOLE. */
INLINED uint32_t tails(uint32_t weight, uint32_t all, uint32_t distance, uint32_t shift) {
    const uint32_t halvings = distance >> shift;
    if (halvings >= MOST_HALVINGS) {
        return all >> MOST_HALVINGS;
    }
    /* A rotation brings the fraction of a halving to the top. */
    const uint32_t fraction = (distance >> shift | distance << (-shift & 31)) >> (32 - FRACTION_BITS);
    return (all - weight * fraction) >> halvings;
}

/* `values` has a weight and a sharpness for each centre, and `2 * centres` values after each weight,
 * that centre. `any_centre` says whether one can lie below the lowest symbol. `lowest` and `symbol`
 * are as the row holds them. */
INLINED void frequencies_in(const uint16_t *values, int centres, int any_centre, int32_t heaviest, int32_t lowest,
                            int32_t symbol, frequencies *found) {
    const int32_t lightest = heaviest - HIGHEST_WEIGHT;
    const int32_t bottom = 2 * lowest, edge = 2 * symbol;
    uint32_t whole = 0, cut = 0, below = 0, through = 0;
    for (const uint16_t *own = values; own != values + 2 * centres; own += 2) {
        const uint32_t weight = weight_of((uint32_t)larger(own[0] - lightest, 0));
        uint32_t scale = 8 + own[1] % 8u, shift = HALVING_BITS - own[1] / 8u;
        if (UNLIKELY(own[1] >= 8 * (HALVING_BITS + 1))) {
            /* So sharp that even the nearest edge is as far as counts. */
            scale = MOST_HALVINGS;
            shift = 0;
            OPAQUE(shift);
        }
        uint32_t all = weight * WHOLE;
        OPAQUE(all);
        whole += all;

        /* Distances are in halves of a symbol, since they run to its edges. */
        const int32_t centre = own[2 * centres];
        if (any_centre && centre < bottom) {
            cut += all - tails(weight, all, (uint32_t)(bottom - centre) * scale, shift) / 2;
        } else {
            cut += tails(weight, all, (uint32_t)(centre - bottom) * scale, shift) / 2;
        }
        if (centre < edge) {
            const uint32_t distance = (uint32_t)(edge - centre) * scale;
            below += all - tails(weight, all, distance, shift) / 2;
            through += all - tails(weight, all, distance + 2 * scale, shift) / 2;
        } else {
            const uint32_t distance = (uint32_t)(centre - edge) * scale;
            const uint32_t tail = tails(weight, all, distance, shift) / 2;
            below += tail;
            through += distance == scale ? all - tail : tails(weight, all, distance - 2 * scale, shift) / 2;
        }
    }
    /* Each symbol gets 1 more than its share, so that none has 0. */
    below = (below - cut) >> SUM_SHIFT;
    found->below = below + (uint32_t)(symbol - lowest);
    found->count = ((through - cut) >> SUM_SHIFT) - below + 1;
    found->total = ((whole - cut) >> SUM_SHIFT) + (uint32_t)(2 * SYMBOLS - lowest);
}

#endif
