/* Interprets a blob's specification: its candidates, and its program. Every value has SYMBOLS added, as
 * in the row, which leaves a feature in its low byte. Not for use by firmware. */
#ifndef METERPRESS_PACKET_PROGRAM_H
#define METERPRESS_PACKET_PROGRAM_H

#include "meterpress_packet_model.h"

/* The number of a step. The loader has checked that it is under METERPRESS_VALUES. */
INLINED unsigned index_at(const uint8_t *at) { return METERPRESS_VALUES <= 256 ? at[1] : two_bytes(at); }

INLINED int is_known(const predictor *run, size_t age) { return age <= run->oldest && !IS_UNKNOWN(run->now[age]); }
INLINED uint32_t symbol_back(const predictor *run, size_t age) { return is_known(run, age) ? run->now[age] : run->last; }

/* Returns the distance that the next candidate must beat. */
INLINED uint32_t insert_match(uint32_t *first, uint32_t *last, uint32_t distance, uint32_t symbol) {
    uint32_t *place = last;
    for (; place != first && distance < place[-1] >> 16; place--) {
        *place = place[-1];
    }
    *place = distance << 16 | symbol;
    return *last >> 16;
}

SHARED void try_candidates(predictor *run, const uint8_t *each) {
    findings *found = &run->next.found;
    const uint32_t one = run->last, two = symbol_back(run, 2), three = symbol_back(run, 3);
    const uint16_t *now = run->now;
    const size_t oldest = run->oldest;
    uint32_t least = one, span = 0, limit = TOO_FAR, *worst = found->matches + run->model->matches - 1;
    for (uint32_t *match = found->matches; match <= worst; match++) {
        *match = TOO_FAR << 16 | one;
    }
    for (const uint8_t *end = each + CANDIDATE_BYTES * run->candidates; each != end; each += CANDIDATE_BYTES) {
        const size_t age = two_bytes(each);
        if (age > oldest) {
            continue;
        }
        const uint16_t *symbols = now + age;
        const uint32_t above = symbols[0] - least;
        if (UNLIKELY(above > span)) {
            if (IS_UNKNOWN(symbols[0])) {
                continue;
            }
            if ((int32_t)above < 0) {
                least += above;
                span -= above;
            } else {
                span = above;
            }
        }
        /* An unknown symbol is TOO_FAR from any other, unless its difference has the weight 1. */
        uint32_t distance = 4 * gap(symbols[1], one);
        if (distance * each[2] >= limit) {
            continue;
        }
        distance = (distance + 2 * gap(symbols[2], two) + gap(symbols[3], three) + 2) * each[2];
        if (distance < limit && !IS_UNKNOWN(symbols[3])) {
            limit = insert_match(found->matches, worst, distance, symbols[0]);
        }
    }
    found->least = least;
    found->greatest = least + span;
}

/* log2(size + 1) in eighths, for a size under 2^15. */
INLINED uint32_t eighths_of(uint32_t size) {
#if SIMD
    const int zeros = leading_zeros(size + 1);
    return ((size + 1) << zeros >> 28) + 8 * (uint32_t)(30 - zeros);
#else
    /* Halves it until only its top bit and the three after that are left. */
    uint32_t top = (size + 1) << 3, dropped = 0;
    for (; top >> 7; top >>= 4) {
        dropped += 4 * 8;
    }
    if (top >= 32) {
        top >>= 2;
        dropped += 2 * 8;
    }
    return top >= 16 ? dropped + (top >> 1) : dropped + top - 8;
#endif
}

INLINED uint32_t clipped_value(uint32_t value) { return (uint32_t)smaller(larger((int32_t)value, 0), 2 * SYMBOLS - 1); }

/* The commonest operations come first. A switch would make some compilers call a library. */
INLINED uint32_t combined(unsigned operation, uint32_t x, uint32_t y) {
    if (operation >= OP_APART) {
        if (UNLIKELY(operation == OP_DIFFERS)) {
            return x == y ? SYMBOLS : SYMBOLS + 255;
        }
        const uint32_t eighths = eighths_of(gap(x, y));
        return SYMBOLS + (operation == OP_APART ? 2 * eighths : x >= y ? 128 + eighths : 128 - eighths);
    }
    if (operation <= OP_MAX) {
        return (operation == OP_MIN ? x < y : x > y) ? x : y;
    }
    if (operation == OP_MEAN) {
        return (x + y) >> 1;
    }
    return clipped_value(operation == OP_PLUS ? x + y - SYMBOLS : x - y + SYMBOLS);
}

INLINED uint32_t known_days(const predictor *run) {
    uint32_t known = 0;
    for (size_t period = run->model->period, age = period; age <= run->oldest && age <= DAYS * period; age += period) {
        known += !IS_UNKNOWN(run->now[age]);
    }
    return known;
}

INLINED uint32_t observed(const predictor *run, const uint8_t *step) {
    const findings *found = &run->next.found;
    const unsigned operation = step[0];
    if (operation <= OP_BACK) {
        if (operation == OP_BACK) {
            return symbol_back(run, two_bytes(step + 1));
        }
        return operation == OP_LAST ? run->last : (uint16_t)(two_bytes(step + 1) + SYMBOLS);
    }
    if (operation <= OP_DISTANCE) {
        const uint32_t match = found->matches[step[2]];
        return operation == OP_MATCH ? match & 0xFFFF : SYMBOLS + (match >> 16 >> 2);
    }
    if (operation <= OP_GREATEST) {
        return operation == OP_LEAST ? found->least : found->greatest;
    }
    if (operation <= OP_DAYS) {
        return SYMBOLS + (operation == OP_DAYS ? 32 * known_days(run) : (uint32_t)run->phase * run->model->phase_step >> 8);
    }
    return SYMBOLS + 16u * (operation == OP_FRESH ? run->fresh : operation == OP_REACH ? run->reach : run->coarseness);
}

/* Returns the average so far, and takes `value` in. The first readings weigh more, so that it is right
 * from the start. */
INLINED uint32_t averaged(uint16_t *state, uint8_t value, unsigned slowest, unsigned octave) {
    const int32_t before = *state;
    *state = (uint16_t)(before + ((((int32_t)value << AVERAGE_FRAC) - before) >> (octave < slowest ? octave : slowest)));
    return (uint32_t)(SYMBOLS + (before >> AVERAGE_FRAC));
}

SHARED void run_program(predictor *run) {
    const uint8_t *step = run->model->blob + AT_PROGRAM;
    uint16_t *const values = run->values, *const end = values + run->model->steps, *value = values, *state = end;
    do {
        if (step[0] < OP_MIN) {
            *value = (uint16_t)observed(run, step);
        } else if (step[0] < OP_AVERAGE) {
            *value = (uint16_t)combined(step[0], values[index_at(step + 1)], values[index_at(step + 3)]);
        } else {
            *value = (uint16_t)averaged(state++, (uint8_t)values[index_at(step + 1)], step[4], run->octave);
        }
        step += STEP_BYTES;
    } while (++value != end);
}

#endif
