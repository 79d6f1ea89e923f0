/* The candidates' extremes, and those of them that match the latest symbols best. Symbols are as
 * the row holds them. Not for use by firmware. */
#ifndef METERPRESS_SEARCH_H
#define METERPRESS_SEARCH_H

#include "meterpress_bits.h"
#include "meterpress_predictor.h"

#define TOO_FAR ((uint32_t)$too_far)
#define MATCHES $matches
/* No candidate's distance is less. Distances are kept less this. */
#define NEAREST (2 * $least_factor)

/* The best first. */
typedef struct {
    uint32_t distances[MATCHES], symbols[MATCHES];
} matches;

/* `at` is its place in bytes. A list of them ends with a factor of 0. */
typedef struct {
    uint32_t at, weights;
} candidate;

#if SIMD
/* Two symbols at a time. Extremes are kept for each half of the word. */
#define CANDIDATE(place, factor) {2 * (place), (factor) * 0x20004u}

INLINED uint32_t two_at(const void *place) {
    uint32_t two;
    __builtin_memcpy(&two, place, sizeof two);
    return two;
}

typedef struct {
    uint32_t least, greatest;
} extremes;

INLINED void start_extremes(extremes *found, uint32_t symbol) { found->least = found->greatest = symbol * 0x10001u; }

INLINED void widen_by(extremes *found, uint32_t two) {
    uint32_t spare;
    __asm__("usub16 %2, %3, %0\n\tsel %0, %0, %3\n\tssub16 %2, %3, %1\n\tsel %1, %3, %1"
            : "+&r"(found->least), "+&r"(found->greatest), "=&r"(spare)
            : "r"(two)
            : "cc");
}

INLINED void widen(extremes *found, const uint16_t *symbols, int count) {
    UNROLLED for (int done = 0; done < count - 2; done += 2) {
        widen_by(found, two_at(symbols + done));
    }
    widen_by(found, count > 1 ? two_at(symbols + count - 2) : *symbols * 0x10001u);
}

INLINED int32_t least_of(extremes found) {
    return smaller((int32_t)(found.least >> 16), (int32_t)(found.least & 0xFFFF)) - SYMBOLS;
}

INLINED int32_t greatest_of(extremes found) {
    return larger((int32_t)(found.greatest >> 16), (int32_t)(found.greatest & 0xFFFF)) - SYMBOLS;
}
#else
#define CANDIDATE(place, factor) {2 * (place), 4 * (factor)}

typedef struct {
    uint_fast16_t least, greatest;
} extremes;

INLINED void start_extremes(extremes *found, uint32_t symbol) { found->least = found->greatest = (uint16_t)symbol; }

INLINED void widen(extremes *found, const uint16_t *symbols, int count) {
    for (const uint16_t *end = symbols + count; symbols != end; symbols++) {
        if (*symbols < found->least) {
            found->least = *symbols;
        } else if (*symbols > found->greatest && !IS_UNKNOWN(*symbols)) {
            found->greatest = *symbols;
        }
    }
}

INLINED int32_t least_of(extremes found) { return (int32_t)found.least - SYMBOLS; }
INLINED int32_t greatest_of(extremes found) { return (int32_t)found.greatest - SYMBOLS; }
#endif

INLINED uint32_t gap(uint32_t a, uint32_t b) { return magnitude((int32_t)a - (int32_t)b); }

/* Most candidates are dropped on their first symbols. The list's end never is, so the inner loop
 * needs no other test. */
SHARED void search(const history *past, const candidate *each, matches *found) {
    const uint16_t *row = past->row;
    const uint32_t one = (uint32_t)(past->last + SYMBOLS);
    const uint32_t two = IS_UNKNOWN(row[1]) ? one : row[1], three = IS_UNKNOWN(row[2]) ? one : row[2];
    UNROLLED for (int rank = 0; rank < MATCHES; rank++) {
        found->distances[rank] = TOO_FAR - NEAREST;
        found->symbols[rank] = one;
    }
    for (uint32_t limit = TOO_FAR - NEAREST;;) {
        uint32_t at, weights, distance;
#if SIMD
        do {
            uint32_t above, below;
            TAKE_TWO(each, at, weights);
            const uint32_t theirs = two_at((const char *)(row + 1) + at);
            __asm__("uqsub16 %0, %3, %4\n\tuqsub16 %1, %4, %3\n\torr %0, %1\n\tsmuad %2, %0, %5"
                    : "=&r"(above), "=&r"(below), "=r"(distance)
                    : "r"(theirs), "r"(one | two << 16), "r"(weights));
        } while (distance >= limit);
        const uint16_t *symbols = (const uint16_t *)(const void *)((const char *)row + at);
        const uint32_t factor = weights >> 17;
#else
        const uint16_t *symbols;
        do {
            at = each->at;
            weights = each++->weights;
            symbols = (const uint16_t *)(const void *)((const char *)row + at);
            distance = gap(symbols[1], one) * weights;
        } while (distance >= limit);
        const uint32_t factor = weights / 4;
        distance += gap(symbols[2], two) * 2 * factor;
        if (distance >= limit) {
            continue;
        }
#endif
        if (!factor) {
            return;
        }
        distance += (gap(symbols[3], three) + 2) * factor - NEAREST;
        if (distance >= limit || IS_UNKNOWN(symbols[0] | symbols[1] | symbols[2] | symbols[3])) {
            continue;
        }
        int rank = MATCHES - 1;
        for (; rank && distance < found->distances[rank - 1]; rank--) {
            found->distances[rank] = found->distances[rank - 1];
            found->symbols[rank] = found->symbols[rank - 1];
        }
        found->distances[rank] = distance;
        found->symbols[rank] = symbols[0];
        if (!(limit = found->distances[MATCHES - 1])) {
            return;
        }
    }
}

#endif
