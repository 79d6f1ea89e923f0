/* A layer of a blob's network, run where it lies. Not for use by firmware. */
#ifndef METERPRESS_PACKET_NETWORK_H
#define METERPRESS_PACKET_NETWORK_H

#include "meterpress_packet_model.h"

/* Inputs come in fours, with zeros after the last. The weights that meet those are the first bytes of
 * whatever follows a neuron, which is at least the blob's CRC. */
#define IN_FOURS(count) (((count) + 3) / 4 * 4)

typedef struct {
    int32_t first, second;
} sums;

/* The sums of two neurons, which share the loads of their inputs. */
#if SIMD
INLINED int32_t with_four(int32_t sum, uint32_t weights, uint32_t even, uint32_t odd) {
    uint32_t two;
    __asm__("sxtb16 %1, %2\n\tsmlad %0, %1, %3, %0\n\tsxtb16 %1, %2, ror #8\n\tsmlad %0, %1, %4, %0"
            : "+&r"(sum), "=&r"(two)
            : "r"(weights), "r"(even), "r"(odd));
    return sum;
}

INLINED void add_products(sums *both, const uint8_t *first, const uint8_t *second, const uint8_t *inputs, size_t count) {
    for (const uint8_t *end = inputs + count; inputs != end; inputs += 4, first += 4, second += 4) {
        uint32_t even, odd;
        __asm__("uxtb16 %0, %2\n\tuxtb16 %1, %2, ror #8" : "=&r"(even), "=r"(odd) : "r"(two_at(inputs)));
        both->first = with_four(both->first, two_at(first), even, odd);
        both->second = with_four(both->second, two_at(second), even, odd);
    }
}
#elif defined(__GNUC__) && defined(__thumb__) && !defined(__thumb2__) && !defined(METERPRESS_PORTABLE)
/* A Cortex-M0+ loads a signed byte only at the sum of two registers, so one index serves all three. In C
 * this takes half as many instructions again, since GCC runs out of registers. */
#define TWO_PRODUCTS                                                                         \
    "subs %[at], #1\n\tldrb %[input], [%[inputs], %[at]]\n\t"                                \
    "ldrsb %[weight], [%[first], %[at]]\n\tmuls %[weight], %[input]\n\tadd r8, %[weight]\n\t" \
    "ldrsb %[weight], [%[second], %[at]]\n\tmuls %[weight], %[input]\n\tadd ip, %[weight]\n\t"

INLINED void add_products(sums *both, const uint8_t *first, const uint8_t *second, const uint8_t *inputs, size_t count) {
    /* The sums wait in high registers, which leaves the compiler two low ones. Every operand is also an
     * output, so that no two share a register; not every compiler finds room for early clobbers. */
    __asm__(".syntax unified\n\tmov r8, %[input]\n\tmov ip, %[weight]\n"
            "1:\t" TWO_PRODUCTS TWO_PRODUCTS TWO_PRODUCTS TWO_PRODUCTS
            "cmp %[at], #0\n\tbne 1b\n\tmov %[input], r8\n\tmov %[weight], ip"
            : [input] "+l"(both->first), [weight] "+l"(both->second), [at] "+l"(count), [first] "+l"(first),
              [second] "+l"(second), [inputs] "+l"(inputs)
            :
            : "r8", "ip", "cc", "memory");
}
#else
INLINED void add_products(sums *both, const uint8_t *first, const uint8_t *second, const uint8_t *inputs, size_t count) {
    /* A product fits 16 bits. */
    for (size_t at = 0; at < count; at++) {
        both->first += ((const int8_t *)first)[at] * inputs[at];
        both->second += ((const int8_t *)second)[at] * inputs[at];
    }
}
#endif

/* To the nearest, with ties to even, and then clipped. Doubled, a sum has a half to round by at a shift
 * of 0 too. */
INLINED uint8_t activated(int32_t sum, unsigned shift, uint32_t high) {
    if (UNLIKELY(sum <= 0)) {
        return 0;
    }
    const uint32_t odd = (uint32_t)sum >> shift & 1;
    uint32_t value = (((2 * (uint32_t)sum - 1 + odd) >> shift) + 1) >> 1;
    if (UNLIKELY(value > high)) {
        value = high;
        OPAQUE(value);
    }
    return (uint8_t)value;
}

/* `inputs` has `count` values, and both arrays have room up to a multiple of four. Returns the next layer. */
SHARED const uint8_t *run_stored_layer(const uint8_t *layer, uint8_t *inputs, size_t count, uint8_t *outputs) {
    const size_t stride = BIAS_BYTES + count;
    for (; count % 4; count++) {
        inputs[count] = 0;
    }
    const uint8_t *first = layer + LAYER_BYTES, *second, *const last = outputs + two_bytes(layer) - 1;
    for (;; outputs += 2, first = second + stride) {
        /* A last neuron without a partner is run twice. */
        second = UNLIKELY(outputs == last) ? first : first + stride;
        sums both = {(int32_t)four_bytes(first), (int32_t)four_bytes(second)};
        add_products(&both, first + BIAS_BYTES, second + BIAS_BYTES, inputs, count);
        const unsigned shift = layer[2], high = layer[3];
        outputs[0] = activated(both.first, shift, high);
        outputs[1] = activated(both.second, shift, high);
        if (outputs + 1 >= last) {
            return second + stride;
        }
    }
}

#endif
