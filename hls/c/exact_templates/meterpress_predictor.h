/* The predictor: from the symbols before a reading to its distribution. Not for use by firmware. */
#ifndef METERPRESS_PREDICTOR_H
#define METERPRESS_PREDICTOR_H

#include "meterpress_exact.h"
#include "meterpress_model.h"

#define SYMBOL_BITS $symbol_bits
#define SYMBOLS ((int32_t)1 << SYMBOL_BITS)
#define MOST_COUNTED $most_counted
#define CENTRES $centres
#define AVERAGES $averages

/* The predictor reads symbols at a few stretches of ages, which lie end to end in a row of PLACES. */
#define PLACES $places
/* The row slides down its buffer by one place a slot, and is moved back after this many. */
#define SLIDES $slides
/* The search may write this many places below the row. */
#define SPARE 3

/* The row holds a symbol plus SYMBOLS, or UNKNOWN. That is above every symbol, and below every one
 * if it is read as signed. */
#define UNKNOWN 0xFFFFu
#define IS_UNKNOWN(held) ((held) & 0x8000u)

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
/* A centre is kept in halves, from the lower edge of the row's 0. */
#define CENTRE(value) (uint16_t)(2 * (value) + 1)
typedef struct {
    uint16_t values[2 * CENTRES_AT];
} mixture;

/* Call it once for each present reading, since it moves the averages on. */
void meterpress_predict(history *past, size_t slot, mixture *next);

#endif
