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
SHARED uint32_t insert_match(predictor *run, uint32_t distance, uint32_t symbol) {
    uint32_t *const first = run->next.found.matches, *const last = first + run->model->matches - 1, *place = last;
    for (; place != first && distance < place[-1] >> 16; place--) {
        *place = place[-1];
    }
    *place = distance << 16 | symbol;
    return *last >> 16;
}

INLINED void start_search(predictor *run) {
    findings *found = &run->next.found;
    found->least = found->greatest = run->last;
    for (unsigned rank = 0; rank < run->model->matches; rank++) {
        found->matches[rank] = TOO_FAR << 16 | run->last;
    }
}

/* Finds the candidates' extremes, and those of them that match the latest symbols best. */
SHARED void try_candidates(predictor *run, const uint8_t *each) {
    const uint32_t two = symbol_back(run, 2), three = symbol_back(run, 3);
    uint32_t limit = TOO_FAR;
    for (const uint8_t *end = each + CANDIDATE_BYTES * run->candidates; each != end; each += CANDIDATE_BYTES) {
        const size_t age = two_bytes(each);
        if (age > run->oldest) {
            continue;
        }
        const uint16_t *symbols = run->now + age;
        if (UNLIKELY(symbols[0] > run->next.found.greatest)) {
            if (IS_UNKNOWN(symbols[0])) {
                continue;
            }
            run->next.found.greatest = symbols[0];
        } else if (UNLIKELY(symbols[0] < run->next.found.least)) {
            run->next.found.least = symbols[0];
        }
        /* An unknown symbol is TOO_FAR from any other, unless its difference has the weight 1. */
        uint32_t distance = 4 * gap(symbols[1], run->last) + 2;
        if (distance * each[2] >= limit) {
            continue;
        }
        distance = (distance + 2 * gap(symbols[2], two) + gap(symbols[3], three)) * each[2];
        if (distance < limit && !IS_UNKNOWN(symbols[3])) {
            limit = insert_match(run, distance, symbols[0]);
        }
    }
}

#define TABULATED $tabulated

/* log2(size + 1) in eighths, for a size under 2^15. */
INLINED uint32_t eighths_of(uint32_t size) {
#if SIMD
    const int zeros = leading_zeros(size + 1);
    return ((size + 1) << zeros >> 28) + 8 * (uint32_t)(30 - zeros);
#else
    static const uint8_t eighths[TABULATED] = {
$eighths
    };
    uint32_t dropped = 0;
    for (size++; UNLIKELY(size >= TABULATED); size >>= 4) {
        dropped += 4 * 8;
    }
    return dropped + eighths[size];
#endif
}

INLINED uint32_t clipped_value(uint32_t value) { return (uint32_t)smaller(larger((int32_t)value, 0), 2 * SYMBOLS - 1); }

/* Operations are told apart by ifs, since a switch would make some compilers call a library. */
SHARED uint32_t combined(unsigned operation, uint32_t x, uint32_t y) {
    if (operation == OP_DIFFERS) {
        return x == y ? SYMBOLS : SYMBOLS + 255;
    }
    if (operation <= OP_MAX) {
        return (operation == OP_MIN ? x < y : x > y) ? x : y;
    }
    if (operation == OP_MEAN) {
        return (x + y) >> 1;
    }
    return clipped_value(operation == OP_PLUS ? x + y - SYMBOLS : x - y + SYMBOLS);
}

SHARED uint32_t known_days(const predictor *run) {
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
        const unsigned operation = step[0];
        if (operation < OP_MIN) {
            *value = (uint16_t)observed(run, step);
        } else if (UNLIKELY(operation == OP_AVERAGE)) {
            *value = (uint16_t)averaged(state++, (uint8_t)values[index_at(step + 1)], step[4], run->octave);
        } else {
            const uint32_t x = values[index_at(step + 1)], y = values[index_at(step + 3)];
            if (operation == OP_ABOVE) {
                *value = (uint16_t)(x >= y ? SYMBOLS + 128 + eighths_of(x - y) : SYMBOLS + 128 - eighths_of(y - x));
            } else if (operation == OP_APART) {
                *value = (uint16_t)(SYMBOLS + 2 * eighths_of(gap(x, y)));
            } else {
                *value = (uint16_t)combined(operation, x, y);
            }
        }
        step += STEP_BYTES;
    } while (++value != end);
}

#endif
