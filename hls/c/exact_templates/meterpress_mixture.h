/* The counts of a symbol under this model's mixture. Not for use by firmware. */
#ifndef METERPRESS_MIXTURE_H
#define METERPRESS_MIXTURE_H

#include "meterpress_predictor.h"

/* Whether a centre can lie below the lowest symbol. */
#define ANY_CENTRE $any_centre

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

/* `lowest` and `symbol` are as the row holds them. */
SHARED void frequencies_of(const mixture *next, int32_t lowest, int32_t symbol, frequencies *found) {
    frequencies_in(next->values, CENTRES, ANY_CENTRE, heaviest_of(next), lowest, symbol, found);
}

#endif
