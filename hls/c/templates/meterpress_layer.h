/* One dense layer. It is inlined for each layer, whose sizes and shifts then become constants.
 *
 * A 16-bit word holds one input's weights for FIELDS neurons, FIELD_BITS each, from its low bits
 * up. The top field is signed and takes the rest of the word; the others have OFFSET added.
 *
 * Fields are never shifted down. Sum n multiplies the inputs by the word with all but its n + 1
 * lowest fields masked off, so the difference of two sums is one neuron's, scaled by its field's
 * place. The including file defines FIELDS, such that this difference always fits 32 bits.
 */
#ifndef METERPRESS_LAYER_H
#define METERPRESS_LAYER_H

#include "meterpress_model.h"

#define FIELD_BITS (16 / FIELDS)
#define OFFSET ((int32_t)1 << (FIELD_BITS - 1))
#define LOW_FIELDS(count) (((uint32_t)1 << FIELD_BITS * (count)) - 1)
#define SLOPE_SHIFT $slope_shift

typedef struct {
    const int16_t *weights; /* a row of PADDED(inputs) words for each FIELDS neurons */
    const int32_t *biases;  /* raised for rounding, where there is a shift */
    const uint16_t *firsts; /* if rows see only a band of `inputs` inputs: where each starts */
    const int8_t *slopes;   /* PReLU only: one a neuron */
    const uint8_t *table;   /* sigmoid only: from `low` to `high` */
    int inputs, outputs, shift;
    int32_t low, high;
} layer;

#if DSP
INLINED void add_block(uint32_t sums[FIELDS], const int16_t **weights, const int16_t **inputs) {
    UNROLLED for (int done = 0; done < BLOCK; done += 4) {
        uint32_t words[2], values[2];
        TAKE_TWO(*weights, words[0], words[1]);
        TAKE_TWO(*inputs, values[0], values[1]);
        UNROLLED for (int pair = 0; pair < 2; pair++) {
            UNROLLED for (int field = FIELDS - 1; field >= 0; field--) {
                sums[field] = add_pair(sums[field], words[pair], values[pair]);
                words[pair] &= LOW_FIELDS(field) * 0x10001u;
            }
        }
    }
}

INLINED int32_t add_inputs(const int16_t *inputs, int count) {
    uint32_t sum = 0, values[2];
    UNROLLED for (int done = 0; done < count; done += 4) {
        TAKE_TWO(inputs, values[0], values[1]);
        sum = add_pair(add_pair(sum, 0x10001u, values[0]), 0x10001u, values[1]);
    }
    return (int32_t)sum;
}
#else
INLINED void add_block(uint32_t sums[FIELDS], const int16_t **weights, const int16_t **inputs) {
    for (int done = 0; done < BLOCK; done++) {
        const int32_t value = *(*inputs)++;
        int32_t word = *(*weights)++;
        UNROLLED for (int field = FIELDS - 1; field >= 0; field--) {
            sums[field] += (uint32_t)(word * value);
            word &= (int32_t)LOW_FIELDS(field);
        }
    }
}

INLINED int32_t add_inputs(const int16_t *inputs, int count) {
    int32_t sum = 0;
    for (int input = 0; input < count; input++) {
        sum += inputs[input];
    }
    return sum;
}
#endif

INLINED int32_t activate(const layer *self, int neuron, int32_t products) {
    const int32_t raised = products + self->biases[neuron];
    PROBE(SUM, raised - (self->shift ? ((int32_t)1 << self->shift >> 1) - 1 : 0));
    int32_t value = self->shift ? ROUND_RAISED(raised, self->shift) : raised;
    value = value < self->low ? self->low : value;
    value = value > self->high ? self->high : value;
    if (self->table) {
        value = self->table[value - self->low];
    } else if (self->slopes && value < 0) {
        value = ROUND(value * self->slopes[neuron], SLOPE_SHIFT);
    }
    PROBE(OUTPUT, value);
    return value;
}

/* `inputs` must be ALIGNED and padded. */
INLINED void run_layer(const layer *self, const int16_t *inputs, int16_t *outputs) {
    const int32_t all_offsets = self->firsts ? 0 : OFFSET * add_inputs(inputs, self->inputs);
    const int16_t *weights = self->weights;
    for (int first = 0, row = 0; first < self->outputs; first += FIELDS, row++) {
        const int16_t *band = self->firsts ? inputs + self->firsts[row] : inputs;
        const int32_t offsets = self->firsts ? OFFSET * add_inputs(band, self->inputs) : all_offsets;
        uint32_t sums[FIELDS];
        UNROLLED for (int field = 0; field < FIELDS; field++) {
            sums[field] = 0;
        }
        for (const int16_t *block = band; block != band + PADDED(self->inputs);) {
            add_block(sums, &weights, &block);
        }
        UNROLLED for (int field = 0; field < FIELDS; field++) {
            if (self->outputs % FIELDS == 0 || first + field < self->outputs) {
                const int32_t scaled = (int32_t)(sums[field] - (field ? sums[field - 1] : 0));
                const int32_t products =
                    (scaled >> FIELD_BITS * field) - (field < FIELDS - 1 ? offsets : 0);
                outputs[first + field] = (int16_t)activate(self, first + field, products);
            }
        }
    }
}

#endif
