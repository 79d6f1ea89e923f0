/* Bit lengths and division. Without instructions for them they are worked out here, which spares
 * a library. Not for use by firmware. */
#ifndef METERPRESS_BITS_H
#define METERPRESS_BITS_H

#include "meterpress_compiler.h"

/* Whether this is a Cortex-M4, or has all that is used of one. */
#if DSP && defined(__ARM_FEATURE_IDIV) && defined(__ARM_FEATURE_UNALIGNED) && !defined(__ARM_BIG_ENDIAN)
#define SIMD 1
#define UNROLLED_IF_SIMD UNROLLED
#define INLINED_IF_SIMD INLINED
#else
#define SIMD 0
#define UNROLLED_IF_SIMD
#define INLINED_IF_SIMD SHARED
#endif

/* A SHARED function is never inlined, and a RARE one is also compiled for size. OPAQUE hides how a
 * value came about, so the compiler keeps it in a register and does not rearrange the sums around it. */
#if defined(__GNUC__)
#define SHARED static __attribute__((noinline, unused))
#define FOR_SIZE __attribute__((cold))
#define TWICE_UNROLLED _Pragma("GCC unroll 2")
#define WHOLLY_UNROLLED _Pragma("GCC unroll 64")
#if defined(__thumb__) && !defined(__thumb2__)
/* Only the low registers take every instruction there. */
#define OPAQUE(value) __asm__ volatile("" : "+l"(value))
#else
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))
#endif
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#else
#define SHARED static
#define FOR_SIZE
#define TWICE_UNROLLED
#define WHOLLY_UNROLLED
#define OPAQUE(value) ((void)0)
#define UNLIKELY(condition) (condition)
#endif
#define RARE SHARED FOR_SIZE

INLINED uint32_t magnitude(int32_t value) { return value < 0 ? 0 - (uint32_t)value : (uint32_t)value; }
INLINED int32_t smaller(int32_t a, int32_t b) { return a < b ? a : b; }
INLINED int32_t larger(int32_t a, int32_t b) { return a > b ? a : b; }

#if SIMD
INLINED int bit_length(uint32_t value) { return value ? 32 - __builtin_clz(value) : 0; }
/* Of a value that is not 0. */
INLINED int leading_zeros(uint32_t value) { return __builtin_clz(value); }

/* Two 16-bit values as one word. */
INLINED uint32_t two_at(const void *place) {
    uint32_t two;
    __builtin_memcpy(&two, place, sizeof two);
    return two;
}

INLINED uint32_t divide(uint32_t dividend, uint32_t divisor) { return dividend / divisor; }

/* For many divisions by one number. */
typedef struct {
    uint32_t divisor;
} divider;
#define COPY_OF(by) {(by).divisor}

INLINED void set_divider(divider *by, uint32_t divisor) { by->divisor = divisor; }
INLINED uint32_t divide_by(uint32_t dividend, const divider *by) { return dividend / by->divisor; }
#define divide_short divide_by
#else
SHARED int bit_length(uint32_t value) {
    int bits = 0;
    for (; value; value >>= 1) {
        bits++;
    }
    return bits;
}

/* Of a value that is not 0. */
INLINED int leading_zeros(uint32_t value) {
    int zeros = 0;
    for (; value <= INT32_MAX; value <<= 1) {
        zeros++;
    }
    return zeros;
}

SHARED uint32_t divide(uint32_t dividend, uint32_t divisor) {
    uint32_t quotient = 0, bit = 1;
    for (const uint32_t most = dividend >> 4; divisor <= most; divisor <<= 4) {
        bit <<= 4;
    }
    for (const uint32_t most = dividend >> 1; divisor <= most; divisor <<= 1) {
        bit <<= 1;
    }
    for (; bit; bit >>= 1, divisor >>= 1) {
        if (dividend >= divisor) {
            dividend -= divisor;
            quotient += bit;
        }
    }
    return quotient;
}

/* For many divisions by one number. A reciprocal that is rounded up gives the exact quotient of
 * any dividend of up to SHORT_BITS bits, and their product fits 32. */
#define SHORT_BITS 15
typedef struct {
    uint32_t divisor, reciprocal;
    int shift;
} divider;
/* Assigning it whole may call memcpy. */
#define COPY_OF(by) {(by).divisor, (by).reciprocal, (by).shift}

SHARED void set_divider(divider *by, uint32_t divisor) {
    by->divisor = divisor;
    by->shift = divisor >> SHORT_BITS ? 0 : SHORT_BITS + bit_length(divisor - 1);
    by->reciprocal = by->shift ? divide(((uint32_t)1 << by->shift) - 1, divisor) + 1 : 0;
}

INLINED uint32_t divide_short(uint32_t dividend, const divider *by) { return dividend * by->reciprocal >> by->shift; }

SHARED uint32_t divide_by(uint32_t dividend, const divider *by) {
    return dividend >> SHORT_BITS ? divide(dividend, by->divisor) : divide_short(dividend, by);
}
#endif

#endif
