/* The network's outputs as a distribution: a mixture of Laplace distributions. Not for use by
 * firmware. */
#ifndef METERPRESS_MIXTURE_H
#define METERPRESS_MIXTURE_H

#include "meterpress_bits.h"
#include "meterpress_predictor.h"

#define HIGHEST_WEIGHT $highest_weight
#define WEIGHT_SHIFT $weight_shift
#define HALVING_BITS $halving_bits
#define FRACTION_BITS $fraction_bits
#define MOST_HALVINGS (${farthest}ul >> HALVING_BITS)
#define WHOLE ((uint32_t)2 << FRACTION_BITS)
#define SUM_SHIFT $sum_shift
/* Whether a centre can lie below the lowest symbol. */
#define ANY_CENTRE $any_centre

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

INLINED int32_t heaviest_of(const mixture *next) {
#if SIMD
    /* Each word has a weight in its low half. */
    uint32_t heaviest = two_at(next->values), spare;
    UNROLLED for (int index = 1; index < CENTRES; index++) {
        __asm__("usub16 %1, %2, %0\n\tsel %0, %2, %0" : "+r"(heaviest), "=&r"(spare) : "r"(two_at(next->values + 2 * index)) : "cc");
    }
    return (int32_t)(heaviest & 0xFFFF);
#else
    int32_t heaviest = next->values[0];
    UNROLLED for (int index = 1; index < CENTRES; index++) {
        heaviest = larger(heaviest, next->values[2 * index]);
    }
    return heaviest;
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

/* `lowest` and `symbol` are as the row holds them. */
SHARED void frequencies_of(const mixture *next, int32_t lowest, int32_t symbol, frequencies *found) {
    const int32_t lightest = heaviest_of(next) - HIGHEST_WEIGHT;
    const int32_t bottom = 2 * lowest, edge = 2 * symbol;
    uint32_t whole = 0, cut = 0, below = 0, through = 0;
    for (const uint16_t *own = next->values; own != next->values + 2 * CENTRES; own += 2) {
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
        const int32_t centre = own[CENTRES_AT];
        if (ANY_CENTRE && centre < bottom) {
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
