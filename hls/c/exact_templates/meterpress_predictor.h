/* The predictor: from the symbols before a reading to its distribution. Not for use by firmware. */
#ifndef METERPRESS_PREDICTOR_H
#define METERPRESS_PREDICTOR_H

#include "meterpress_exact.h"
#include "meterpress_model.h"
#include "meterpress_symbols.h"

#define CENTRES $centres
#define AVERAGES $averages

/* The predictor reads symbols at a few stretches of ages, which lie end to end in a row of PLACES. */
#define PLACES $places
/* The row slides down its buffer by one place a slot, and is moved back after this many. */
#define SLIDES $slides
/* The search may write this many places below the row. */
#define SPARE 3

typedef struct {
    uint16_t *row;
    int32_t last; /* as the row holds it, like all symbols from here on */
    int32_t fresh, coarseness, reach;
    uint32_t predicted; /* how many readings so far */
    int octave;         /* the place of that number's top bit */
    int32_t averages[AVERAGES + !AVERAGES];
    uint16_t buffer[SPARE + SLIDES + PLACES];
} history;

/* Each centre has two of the network's outputs: its weight and its sharpness. It lies CENTRES_AT
 * values after the first of them, so that one pointer reaches all three. */
#define CENTRES_AT (2 * CENTRES)
typedef struct {
    uint16_t values[2 * CENTRES_AT];
} mixture;

/* log(x) is log2(x + 1) in eighths: the place of its top bit, and the three bits after that. The table
 * has the predictor's `above` for TABULATED values around 0, and then 2 * log(x) for as many from 0. */
#define TABULATED $tabulated
extern const uint8_t meterpress_logarithms[2 * TABULATED];

INLINED int32_t logarithm(uint32_t size) {
#if SIMD
    const int zeros = leading_zeros(size + 1);
    return (int32_t)((size + 1) << zeros >> 28) + 8 * (30 - zeros);
#else
    int32_t dropped = 0;
    for (size++; size > TABULATED; size >>= 4) {
        dropped += 4 * 8;
    }
    return dropped + meterpress_logarithms[TABULATED - 1 + size] / 2;
#endif
}

/* Call it once for each present reading, since it moves the averages on. */
void meterpress_predict(history *past, size_t slot, mixture *next);

#endif
