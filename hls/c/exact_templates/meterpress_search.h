/* The candidates' extremes, and those of them that match the latest symbols best. Symbols are as
 * the row holds them. Not for use by firmware. */
#ifndef METERPRESS_SEARCH_H
#define METERPRESS_SEARCH_H

#include "meterpress_predictor.h"

#define MATCHES $matches
#define RUNS $runs
/* No candidate's distance is less. Distances are kept less this. */
#define NEAREST (2 * $least_factor)
/* A first difference adds at least 2^REACH_SHIFT times its size to a distance. */
#define REACH_SHIFT $reach_shift

/* A match has its distance above its symbol. */
typedef uint32_t match;
INLINED int32_t symbol_of(match found) { return (int32_t)(found & 0xFFFF); }
INLINED int32_t distance_of(match found) { return (int32_t)(found >> 16) + NEAREST; }

typedef struct {
    int32_t least, greatest;
} extremes;

/* Neighbouring places of candidates. */
typedef struct {
    uint16_t place, length;
} run;

INLINED int32_t signed_at(const history *past, size_t place) { return ((const int16_t *)past->row)[place]; }
INLINED int32_t back(const history *past, size_t place) { return signed_at(past, place) < 0 ? past->last : signed_at(past, place); }

/* A candidate is listed as the offset, in bytes from the row's spare places, of the first symbol that
 * is compared. Each part of the list has one factor, and ends with 0. */
typedef $offset_type candidate;
#define CANDIDATE(place) (2 * (SPARE + (place)))
#define FACTORS $factors

INLINED const uint16_t *symbols_at(const char *base, size_t offset) { return (const uint16_t *)(const void *)(base + offset); }

#if SIMD
/* Two symbols at a time, with extremes for each half of the word. Unrolled, the runs are constants. */
INLINED extremes extremes_of(const history *past, const run *runs, const candidate *each) {
    (void)each;
    uint32_t least = (uint32_t)past->last * 0x10001u, greatest = least, spare;
    const uint16_t *row = past->row;
    WHOLLY_UNROLLED for (int index = 0; index < RUNS; index++) {
        const uint16_t *symbols = row + runs[index].place;
        const int length = runs[index].length;
        WHOLLY_UNROLLED for (int done = 0; done < length; done += 2) {
            const uint32_t two = length == 1 ? *symbols * 0x10001u : two_at(symbols + smaller(done, length - 2));
            __asm__ volatile("usub16 %2, %3, %0\n\tsel %0, %0, %3\n\tssub16 %2, %3, %1\n\tsel %1, %3, %1"
                             : "+&r"(least), "+&r"(greatest), "=&r"(spare)
                             : "r"(two)
                             : "cc", "memory");
        }
    }
    const extremes found = {smaller((int32_t)(least >> 16), (int32_t)(least & 0xFFFF)),
                            larger((int32_t)(greatest >> 16), (int32_t)(greatest & 0xFFFF))};
    return found;
}
#else
/* The 0 that ends a part points at an unknown symbol, which stops the inner loop. */
SHARED extremes extremes_of(const history *past, const run *runs, const candidate *each) {
    (void)runs;
    const char *base = (const char *)(past->row - SPARE);
    uint32_t least = (uint32_t)past->last, span = 0;
    past->row[-SPARE] = UNKNOWN;
    OPAQUE(base);
    for (int left = FACTORS; left;) {
        uint32_t above;
        do {
            above = *symbols_at(base, *each++) - least;
            OPAQUE(each);
        } while (above <= span);
        if (IS_UNKNOWN(above + least)) {
            left -= !each[-1];
        } else if ((int32_t)above < 0) {
            least += above;
            span -= above;
        } else {
            span = above;
        }
    }
    const extremes found = {(int32_t)least, (int32_t)(least + span)};
    return found;
}
#endif

/* Returns the distance that the next candidate must beat. */
INLINED uint32_t insert(match best[MATCHES], uint32_t symbol, uint32_t distance) {
    const match found = distance << 16 | symbol;
    UNROLLED for (int rank = MATCHES - 1; rank; rank--) {
        if (distance >= best[rank - 1] >> 16) {
            best[rank] = found;
            return best[MATCHES - 1] >> 16;
        }
        best[rank] = best[rank - 1];
    }
    best[0] = found;
    return best[MATCHES - 1] >> 16;
}

/* Fills `best`, nearest first. Most candidates are dropped on their first symbols. The 0 that ends a
 * part points at a copy of the latest symbols, so the inner loop needs no other test. */
SHARED void search(const history *past, const candidate *each, const uint8_t factors[FACTORS], match best[MATCHES]) {
    const uint32_t one = (uint32_t)past->last, two = (uint32_t)back(past, 1), three = (uint32_t)back(past, 2);
    const char *base = (const char *)(past->row + 1 - SPARE);
    uint32_t limit = TOO_FAR - NEAREST;
    past->row[1 - SPARE] = (uint16_t)one;
    past->row[2 - SPARE] = (uint16_t)two;
    OPAQUE(base);
    UNROLLED for (int rank = 0; rank < MATCHES; rank++) {
        best[rank] = limit << 16 | one;
    }
    for (int part = 0; part < FACTORS; part++) {
        const uint32_t factor = factors[part];
        for (;;) {
            size_t at;
            uint32_t distance;
#if SIMD
            /* Each difference is multiplied by its weight, or by that negated. */
            const uint32_t weights = factor * 0x20004u, negated = 0x10000u - weights;
            uint32_t theirs, differences;
            do {
                theirs = two_at(base + (at = *each++));
                __asm__("usub16 %1, %2, %3\n\tsel %0, %4, %5\n\tsmuad %0, %0, %1"
                        : "=&r"(distance), "=&r"(differences)
                        : "r"(theirs), "r"(one | two << 16), "r"(weights), "r"(negated)
                        : "cc");
            } while (distance >= limit);
            OPAQUE(at);
#else
            const uint32_t reach = limit >> REACH_SHIFT;
            uint32_t span = 2 * reach, lowest = one - reach;
            do {
                do {
                    OPAQUE(lowest);
                    distance = *symbols_at(base, at = *each++) - lowest;
                    OPAQUE(each);
                } while (distance > span);
                OPAQUE(at);
                distance = (2 * gap(distance, reach) + gap(*symbols_at(base + 2, at), two)) * 2 * factor;
            } while (distance >= limit);
            const uint32_t theirs = *symbols_at(base, at) | *symbols_at(base + 2, at);
#endif
            if (!at) {
                break;
            }
            const uint16_t *symbols = symbols_at(base, at);
            distance += (gap(symbols[2], three) + 2) * factor - NEAREST;
            if (distance >= limit || (theirs | symbols[-1] | symbols[2]) & 0x80008000u) {
                continue;
            }
            if (!(limit = insert(best, symbols[-1], distance))) {
                return;
            }
        }
    }
}

#endif
