/* What meterpress.c takes from the model. Not for use by firmware. */
#ifndef METERPRESS_MODEL_H
#define METERPRESS_MODEL_H

#include "meterpress.h"

#define TAG $tag
#define FIRST_EXPONENT $first_exponent
#define TOTAL_EXTRA $total_extra
#define LATENTS $latents
#define LOWEST_LATENT ($lowest_latent)
#define SECTIONS $sections

/* The widths of the frame's fields, in bits. */
#define KIND_BITS $kind_bits
#define TAG_BITS $tag_bits
#define SECTION_BITS $section_bits
#define FORM_BITS $form_bits
#define GAIN_BITS $gain_bits
#define MAGNITUDE_BITS $magnitude_bits
#define LONG_FORM $long_form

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

typedef struct {
    uint8_t top;  /* its highest level */
    uint8_t fill; /* stands in for it where the frame has no room */
    uint8_t opens_group;
    uint8_t group_bits; /* of its group, up to and with this latent */
} meterpress_latent;

extern const uint8_t meterpress_curves[SECTIONS * 256];
extern const meterpress_latent meterpress_latents[SECTIONS * LATENTS];
#if SECTIONS > 1
extern const uint32_t meterpress_thresholds[SECTIONS - 1];
#endif
void meterpress_encoder(int section, const int16_t *inputs, int16_t *outputs);

#if METERPRESS_CLASSES
#define FARTHEST_LOGIT $farthest_logit
#define SUM_DROP $sum_drop
#define PROBABILITY_SHIFT $probability_shift
extern const uint16_t meterpress_exp[];
extern const uint16_t meterpress_inverse[];
void meterpress_classifier(int section, const int16_t *inputs, int16_t *outputs);
#endif

/* `raised` / 2^shift to the nearest, and ties to even, if `raised` has had half a step less one
 * added. */
#define ROUND_RAISED(raised, shift) (((raised) + (((raised) >> (shift)) & 1)) >> (shift))
#define ROUND(value, shift) ROUND_RAISED((value) + ((int32_t)1 << ((shift) - 1)) - 1, shift)

#endif
