/* A layer of the predictor. It is inlined for each layer, whose sizes and shift then become
 * constants. Its inputs are from 0 to 255, and come in fours. Not for use by firmware. */
#ifndef METERPRESS_NETWORK_H
#define METERPRESS_NETWORK_H

#include "meterpress_bits.h"
#include "meterpress_model.h"

/* Biases are raised for rounding, where there is a shift. */
INLINED uint16_t activate(uint32_t sum, int shift, int32_t high) {
    const int32_t raised = (int32_t)sum, value = shift ? ROUND_RAISED(raised, shift) : raised;
#if SIMD
    return (uint16_t)smaller(larger(value, 0), high);
#else
    return (uint16_t)((uint32_t)value <= (uint32_t)high ? value : value < 0 ? 0 : high);
#endif
}

#if SIMD
/* Each neuron has a word of bias, and then a word for each two inputs. */
INLINED void run_layer(const uint32_t *words, const uint16_t *inputs, int count, int group, uint16_t *outputs,
                       int neurons, int shift, int32_t high) {
    uint32_t values[$widest / 2];
    (void)group;
    WHOLLY_UNROLLED for (int pair = 0; pair < count / 2; pair++) {
        values[pair] = two_at(inputs + 2 * pair);
    }
    TWICE_UNROLLED for (const uint16_t *end = outputs + neurons; outputs != end;) {
        /* Left to choose these registers, GCC copies the pointer about. */
        register uint32_t sum __asm__("r1");
        __asm__ volatile("ldmia %1!, {r1, r2, r3}\n\tsmlad r1, r2, %2, r1\n\tsmlad r1, r3, %3, r1"
                         : "=&r"(sum), "+&r"(words)
                         : "r"(values[0]), "r"(values[1])
                         : "r2", "r3");
        WHOLLY_UNROLLED for (int pair = 2; pair < count / 2; pair += 2) {
            __asm__ volatile("ldrd r2, r3, [%1], #8\n\tsmlad %0, r2, %2, %0\n\tsmlad %0, r3, %3, %0"
                             : "+&r"(sum), "+&r"(words)
                             : "r"(values[pair]), "r"(values[pair + 1])
                             : "r2", "r3");
        }
        *outputs++ = activate(sum, shift, high);
    }
}
#else
/* Two neurons share each word and each multiplication, in 16 bits each. Over `group` inputs their sums
 * fit that, from a start that keeps them above 0. So the words are the two biases, and then for each
 * group its start and a word for each input. */
INLINED void run_layer(const uint32_t *words, const uint16_t *inputs, int count, int group, uint16_t *outputs,
                       int neurons, int shift, int32_t high) {
    for (const uint16_t *end = outputs + neurons; outputs != end; outputs += 2) {
        uint32_t first = *words++, second = *words++, both = 0;
        int left = 0;
        OPAQUE(inputs);
        WHOLLY_UNROLLED for (int input = 0; input < count; input++) {
            if (!left) {
                both = *words++;
                left = group;
            }
            uint32_t value = inputs[input];
            OPAQUE(value);
            both += *words++ * value;
            OPAQUE(both);
            if (!--left || input == count - 1) {
                first += both & 0xFFFF;
                second += both >> 16;
            }
        }
        outputs[0] = activate(first, shift, high);
        outputs[1] = activate(second, shift, high);
    }
}
#endif

#endif
