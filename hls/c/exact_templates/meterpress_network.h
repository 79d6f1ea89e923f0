/* A layer of the predictor. It is inlined for each layer, whose sizes and shift then become
 * constants. Its inputs are from 0 to 255, and come in fours. Not for use by firmware. */
#ifndef METERPRESS_NETWORK_H
#define METERPRESS_NETWORK_H

#include "meterpress_bits.h"

/* Biases are raised for rounding, where there is a shift. */
INLINED int16_t activate(uint32_t sum, int shift, int32_t high) {
    const int32_t raised = (int32_t)sum;
    return (int16_t)smaller(larger(shift ? ROUND_RAISED(raised, shift) : raised, 0), high);
}

#if SIMD
/* Each neuron has a word of bias, and then a word for each two inputs. */
INLINED void run_layer(const uint32_t *words, const int16_t *inputs, int count, int16_t *outputs, int neurons,
                       int shift, int32_t high) {
    uint32_t values[$widest / 2];
    WHOLLY_UNROLLED for (int pair = 0; pair < count / 2; pair++) {
        __builtin_memcpy(&values[pair], inputs + 2 * pair, sizeof *values);
    }
    for (const int16_t *end = outputs + neurons; outputs != end;) {
        uint32_t sum = *words++, weights[2];
        WHOLLY_UNROLLED for (int pair = 0; pair < count / 2; pair += 2) {
            TAKE_TWO(words, weights[0], weights[1]);
            sum = add_pair(add_pair(sum, weights[0], values[pair]), weights[1], values[pair + 1]);
        }
        *outputs++ = activate(sum, shift, high);
    }
}
#else
/* Each two neurons have two words of bias, and then a word for each input. Its halves are their
 * weights plus 128, so one multiplication gives both products, and neither carries. */
INLINED void run_layer(const uint32_t *words, const int16_t *inputs, int count, int16_t *outputs, int neurons,
                       int shift, int32_t high) {
    const uint16_t *values = (const uint16_t *)inputs;
    uint32_t offsets = 0;
    WHOLLY_UNROLLED for (int input = 0; input < count; input++) {
        offsets += values[input];
    }
    offsets *= 128;
    for (const int16_t *end = outputs + neurons; outputs < end; outputs += 2, words += 2 + count) {
        uint32_t both = 0, second = 0;
        WHOLLY_UNROLLED for (int input = 0; input < count; input++) {
            const uint32_t products = words[2 + input] * values[input];
            both += products;
            second += products >> 16;
            IN_ORDER(both, second);
        }
        outputs[0] = activate(both - (second << 16) - offsets + words[0], shift, high);
        outputs[1] = activate(second - offsets + words[1], shift, high);
    }
}
#endif

#endif
