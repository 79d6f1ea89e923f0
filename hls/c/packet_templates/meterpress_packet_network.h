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
#else
/* A Cortex-M0+ loads a signed byte only at the sum of two registers, so one index serves all three. */
INLINED void add_products(sums *both, const uint8_t *first, const uint8_t *second, const uint8_t *inputs, size_t count) {
    int32_t one = both->first, other = both->second;
    do {
        UNROLLED for (int left = 4; left; left--) {
            count--;
            OPAQUE(count);
            const int input = inputs[count];
            one += ((const int8_t *)first)[count] * input;
            OPAQUE(one);
            other += ((const int8_t *)second)[count] * input;
            OPAQUE(other);
        }
    } while (count);
    both->first = one;
    both->second = other;
}
#endif

/* To the nearest, with ties to even, and then clipped. `layer` has the shift and the highest output. */
INLINED uint8_t activated(int32_t sum, const uint8_t *layer) {
    if (sum <= 0) {
        return 0;
    }
    /* Doubled, it has a half to round by at a shift of 0 too. */
    const unsigned shift = layer[2];
    const uint32_t odd = (uint32_t)sum >> shift & 1;
    const uint32_t value = (((2 * (uint32_t)sum - 1 + odd) >> shift) + 1) >> 1;
    return value < layer[3] ? (uint8_t)value : layer[3];
}

/* `inputs` has `count` values, and both arrays have room up to a multiple of four. Returns the next layer. */
SHARED const uint8_t *run_stored_layer(const uint8_t *layer, uint8_t *inputs, size_t count, uint8_t *outputs) {
    const size_t stride = BIAS_BYTES + count, neurons = two_bytes(layer);
    for (; count % 4; count++) {
        inputs[count] = 0;
    }
    const uint8_t *first = layer + LAYER_BYTES;
    for (const uint8_t *end = outputs + neurons; outputs < end; outputs += 2) {
        /* A last neuron without a partner is run twice. */
        const uint8_t *second = outputs + 1 < end ? first + stride : first;
        sums both = {(int32_t)four_bytes(first), (int32_t)four_bytes(second)};
        add_products(&both, first + BIAS_BYTES, second + BIAS_BYTES, inputs, count);
        outputs[0] = activated(both.first, layer);
        outputs[1] = activated(both.second, layer);
        first = second + stride;
    }
    return first;
}

#endif
