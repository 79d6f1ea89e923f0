/* What the generated sources take from the model. Not for use by firmware. */
#ifndef METERPRESS_MODEL_H
#define METERPRESS_MODEL_H

#include "meterpress.h"
#include "meterpress_compiler.h"

#define TAG $tag
#define TAG_BITS $tag_bits

#define MASK_BIT(slot) (0x80u >> (slot) % 8)
#define IS_MISSING(window, slot) ((window)->missing[(slot) / 8] & MASK_BIT(slot))

/* A layer takes its inputs in whole blocks, with zeros after the last. */
#define BLOCK $block
#define PADDED(count) (((count) + BLOCK - 1) / BLOCK * BLOCK)

INLINED void pad(int16_t *values, int count) {
    UNROLLED for (int index = count; index < PADDED(count); index++) {
        values[index] = 0;
    }
}

/* Verification defines PROBE to see every network input, accumulator and layer output. */
#ifndef PROBE
#define PROBE(what, value) ((void)0)
#endif
$sketch
#endif
