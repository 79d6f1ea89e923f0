/* What the generated sources take from the model. Not for use by firmware. */
#ifndef METERPRESS_MODEL_H
#define METERPRESS_MODEL_H

#include "meterpress.h"

#define TAG $tag
#define TAG_BITS $tag_bits

#define MASK_BIT(slot) (0x80u >> (slot) % 8)
#define IS_MISSING(window, slot) ((window)->missing[(slot) / 8] & MASK_BIT(slot))

/* A layer takes its inputs in whole blocks, with zeros after the last. */
#define BLOCK $block
#define PADDED(count) (((count) + BLOCK - 1) / BLOCK * BLOCK)

#if defined(__GNUC__)
#define ALIGNED __attribute__((aligned(8)))
#define INLINED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 12")
#else
#define ALIGNED
#define INLINED static inline
#define UNROLLED
#endif

INLINED void pad(int16_t *values, int count) {
    UNROLLED for (int index = count; index < PADDED(count); index++) {
        values[index] = 0;
    }
}

/* Verification defines PROBE to see every network input, accumulator and layer output. */
#ifndef PROBE
#define PROBE(what, value) ((void)0)
#endif

/* The arithmetic needs two's complement, with shifts that keep the sign. */
typedef char meterpress_shifts_keep_the_sign[(-5 >> 1 == -3) ? 1 : -1];
$sketch
/* `raised` / 2^shift to the nearest, and ties to even, if `raised` has had half a step less one
 * added. */
#define ROUND_RAISED(raised, shift) (((raised) + (((raised) >> (shift)) & 1)) >> (shift))
#define ROUND(value, shift) ROUND_RAISED((value) + ((int32_t)1 << ((shift) - 1)) - 1, shift)

#endif
