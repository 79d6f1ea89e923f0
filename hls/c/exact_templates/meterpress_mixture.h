/* The network's outputs as a distribution: a mixture of Laplace distributions. Not for use by
 * firmware. */
#ifndef METERPRESS_MIXTURE_H
#define METERPRESS_MIXTURE_H

#include "meterpress_bits.h"
#include "meterpress_predictor.h"

#define HIGHEST_WEIGHT $highest_weight
#define WEIGHT_SHIFT $weight_shift
#define HIGHEST_SHARPNESS $highest_sharpness
#define HALVING_BITS $halving_bits
#define FRACTION_BITS $fraction_bits
#define FARTHEST ((uint32_t)$farthest)
#define WHOLE ((uint32_t)2 << FRACTION_BITS)
#define SUM_SHIFT $sum_shift

typedef struct {
    uint32_t below, count, total;
} frequencies;

/* A component's mass beyond a distance from its centre, which is given times the mantissa of its
 * sharpness. */
INLINED uint32_t tail(uint32_t weight, uint32_t distance, int exponent) {
    if (distance >= FARTHEST >> exponent) {
        return weight * WHOLE >> ((FARTHEST >> HALVING_BITS) + 1);
    }
    const uint32_t far = distance << exponent;
    const uint32_t fraction = far >> (HALVING_BITS - FRACTION_BITS) & (WHOLE / 2 - 1);
    return weight * (WHOLE - fraction) >> 1 >> (far >> HALVING_BITS);
}

SHARED void frequencies_of(const mixture *next, int32_t lowest, int32_t symbol, frequencies *found) {
    int32_t heaviest = 0;
    UNROLLED for (int index = 0; index < CENTRES; index++) {
        heaviest = larger(heaviest, next->outputs[2 * index]);
    }
    uint32_t whole = 0, cut = 0, below = 0, through = 0;
    for (int index = 0; index < CENTRES; index++) {
        const int32_t eighths = larger(next->outputs[2 * index] - heaviest + HIGHEST_WEIGHT, 0);
        const uint32_t weight = (uint32_t)(8 + (eighths & 7)) << (eighths >> 3) >> WEIGHT_SHIFT;
        const int32_t sharpness = smaller(next->outputs[2 * index + 1], HIGHEST_SHARPNESS);
        const uint32_t mantissa = (uint32_t)(8 + (sharpness & 7)), all = weight * WHOLE;
        const int exponent = (int)(sharpness >> 3);
        whole += all;

        /* Distances are in halves, to the edges of a symbol. */
        const int32_t halves = 2 * (next->centres[index] - lowest) + 1;
        const uint32_t lost = tail(weight, magnitude(halves) * mantissa, exponent);
        cut += halves > 0 ? lost : all - lost;
        const int32_t offset = symbol - next->centres[index];
        const uint32_t distance = (2 * magnitude(offset) + 1) * mantissa;
        const uint32_t outer = tail(weight, distance, exponent);
        if (offset == 0) {
            below += outer;
            through += all - outer;
        } else {
            const uint32_t inner = tail(weight, distance - 2 * mantissa, exponent);
            below += offset < 0 ? outer : all - inner;
            through += offset < 0 ? inner : all - outer;
        }
    }
    /* Each symbol gets 1 more than its share, so that none has 0. */
    below = (below - cut) >> SUM_SHIFT;
    found->below = below + (uint32_t)(symbol - lowest);
    found->count = ((through - cut) >> SUM_SHIFT) - below + 1;
    found->total = ((whole - cut) >> SUM_SHIFT) + (uint32_t)(SYMBOLS - lowest);
}

#endif
