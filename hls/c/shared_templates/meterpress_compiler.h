/* What the generated sources take from the compiler and the processor. Not for use by firmware. */
#ifndef METERPRESS_COMPILER_H
#define METERPRESS_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define ALIGNED __attribute__((aligned(8)))
#define INLINED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 12")
#else
#define ALIGNED
#define INLINED static inline
#define UNROLLED
#endif

#if defined(__ARM_FEATURE_SIMD32) && defined(__thumb2__) && defined(__GNUC__) && \
    !defined(METERPRESS_PORTABLE)
#define DSP 1
/* As intrinsics these take a fifth more instructions: GCC splits the loads, and hoists the masks
 * until it runs out of registers. `volatile` keeps the order. */

/* Loads two words, and steps the pointer past them. */
#define TAKE_TWO(next, first, second)                      \
    __asm__ volatile("ldrd %0, %1, [%2], #8"               \
                     : "=r"(first), "=r"(second), "+r"(next) \
                     : "m"(*(const char(*)[8])(next)))

INLINED uint32_t add_pair(uint32_t sum, uint32_t words, uint32_t inputs) {
    __asm__ volatile("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(words), "r"(inputs));
    return sum;
}
#else
#define DSP 0
#endif

/* The arithmetic needs two's complement, with shifts that keep the sign. */
typedef char meterpress_shifts_keep_the_sign[(-5 >> 1 == -3) ? 1 : -1];

/* `raised` / 2^shift to the nearest, and ties to even, if `raised` has had half a step less one
 * added. */
#define ROUND_RAISED(raised, shift) (((raised) + (((raised) >> (shift)) & 1)) >> (shift))
#define ROUND(value, shift) ROUND_RAISED((value) + ((int32_t)1 << ((shift) - 1)) - 1, shift)

#endif
