/* Plays a script of calls on the generated C for packets, and gives each call's results.
 *
 * A script is 32-bit words, as sim/packets/calls.py writes them. Results are pairs of words: whether the
 * value is there, and the value. Each call's end with a pair that has none. Natively this is a program
 * from the file `script` to the file `results`. In an emulator, bench_run is called with both in memory. */
#include "meterpress_packet_decoder.h"

enum { CONSTANTS, SIZES, BEGIN, PUSH, WAITING, PACKET, UPDATE, CONTEXT, ACKNOWLEDGE, BOUND, LOAD, DECODE, REFUSAL,
       FORGET, ACKNOWLEDGEMENT };
/* As a blob's length, it stands for the built-in one. */
#define BUILT_IN UINT32_MAX
#define INLINE static inline __attribute__((always_inline))

/* A decoded packet, and the one before it. */
typedef struct held {
    meterpress_decoded decoded;
    struct held *before;
} held;

typedef struct {
    const uint32_t *script;
    uint32_t *results;
    size_t allocated;
    meterpress_meter meter;
    meterpress_channel *channels;
    meterpress_model model;
    meterpress_status refusal;
    held *latest, *spare;
    int32_t context[METERPRESS_DEPTH];
} bench;

/* Natively each buffer is an allocation of just its size, so that a stray access is seen. */
#if __STDC_HOSTED__
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static FILE *recorded;
const char *__asan_default_options(void) { return "detect_leaks=0"; }
INLINE void emit_word(bench *own, uint32_t word) { (void)own, fwrite(&word, sizeof word, 1, recorded); }
INLINE void *allocate(bench *own, size_t size) { return (void)own, memset(malloc(size), 0x5A, size); }
#else
INLINE void emit_word(bench *own, uint32_t word) { *own->results++ = word; }
INLINE void *allocate(bench *own, size_t size) {
    void *place = (char *)(own + 1) + own->allocated;
    own->allocated += (size + 3) / 4 * 4;
    return place;
}
#endif

INLINE uint32_t next(bench *own) { return *own->script++; }
INLINE void emit(bench *own, uint32_t value) { emit_word(own, 1), emit_word(own, value); }

INLINE void emit_bytes(bench *own, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at < size; at++) emit(own, bytes[at]);
}

/* They lie at an odd address. */
static const uint8_t *bench_bytes(bench *own, size_t *size) {
    const uint32_t length = next(own);
    *size = length == BUILT_IN ? METERPRESS_BLOB_BYTES : (size_t)length;
    if (length == BUILT_IN) return meterpress_blob;
    uint8_t *bytes = (uint8_t *)allocate(own, *size + 1) + 1;
    for (size_t at = 0; at < *size; at++) bytes[at] = (uint8_t)next(own);
    return bytes;
}

/* Follows the runs back from `end`, while each ends with the register that the later one starts with. */
static const int32_t *bench_lookup(void *user, unsigned channel, uint32_t end, size_t span, uint32_t *end_register) {
    bench *own = user;
    size_t left = span;
    uint32_t later = 0;
    for (const held *packet = own->latest; packet && left; packet = packet->before) {
        for (unsigned number = packet->decoded.count; number-- && left;) {
            const meterpress_run *run = packet->decoded.runs + number;
            if (!run->length || run->channel != channel || run->start + run->length != end) continue;
            if (left == span) later = *end_register = run->end_register;
            if (run->end_register != later) continue;
            for (size_t slot = run->length; slot && left;) own->context[--left] = packet->decoded.counts[run->first + --slot];
            end = run->start;
            later = run->start_register;
        }
    }
    return left ? NULL : own->context;
}

INLINE void begin(bench *own) {
    size_t size;
    const uint8_t *blob = bench_bytes(own, &size);
    const unsigned count = (unsigned)next(own);
    meterpress_channel *channels = allocate(own, count * sizeof *channels);
    for (unsigned number = 0; number < count; number++) {
        channels[number].register_size = next(own);
        channels[number].max_error = next(own);
        channels[number].net = (uint8_t)next(own);
    }
    const meterpress_status status = meterpress_begin(&own->meter, blob, size, channels, count);
    if (status == METERPRESS_OK) own->channels = channels;
    emit(own, status);
}

INLINE void decode(bench *own) {
    size_t size;
    const uint8_t *payload = bench_bytes(own, &size);
    const uint32_t received = next(own), holds = next(own);
    if (!own->spare) own->spare = allocate(own, sizeof(held));
    meterpress_decoded *decoded = &own->spare->decoded;
    own->refusal = meterpress_decode(&own->model, payload, size, received, holds ? bench_lookup : NULL, own, decoded);
    emit(own, own->refusal == METERPRESS_OK);
    for (const meterpress_run *run = decoded->runs; run != decoded->runs + decoded->count; run++) {
        emit(own, run->channel), emit(own, run->start), emit(own, run->start_register), emit(own, run->end_register);
        emit(own, run->max_error), emit(own, run->net), emit(own, run->register_size), emit(own, run->length);
        for (unsigned slot = 0; slot < run->length; slot++) emit(own, (uint32_t)decoded->counts[run->first + slot]);
    }
    if (holds && decoded->count) {
        own->spare->before = own->latest;
        own->latest = own->spare;
        own->spare = NULL;
    }
}

INLINE void acknowledgement(bench *own) {
    const uint32_t channel = next(own), end = next(own), end_register = next(own), span = next(own);
    uint8_t *downlink = allocate(own, METERPRESS_ACKNOWLEDGEMENT_BYTES);
    meterpress_acknowledgement((unsigned)channel, end, end_register, (const int32_t *)own->script, (size_t)span, downlink);
    own->script += span;
    emit_bytes(own, downlink, METERPRESS_ACKNOWLEDGEMENT_BYTES);
}

INLINE void call(bench *own, uint32_t kind) {
    size_t size;
    if (kind == CONSTANTS) {
        emit(own, METERPRESS_INTERVAL), emit(own, METERPRESS_BLOB_MAX_ERROR), emit(own, METERPRESS_SMALLEST_PACKET);
        emit(own, METERPRESS_LARGEST_PACKET), emit(own, METERPRESS_MOST_CHANNELS);
        emit_bytes(own, meterpress_blob, METERPRESS_BLOB_BYTES);
    } else if (kind == SIZES) {
        emit(own, sizeof(meterpress_meter)), emit(own, sizeof(meterpress_channel)), emit(own, sizeof(meterpress_sent));
        emit(own, sizeof(meterpress_model)), emit(own, sizeof(meterpress_decoded));
    } else if (kind == BEGIN) {
        begin(own);
    } else if (kind == PUSH) {
        const uint32_t channel = next(own), time = next(own);
        emit(own, meterpress_push(&own->meter, (unsigned)channel, time, next(own)));
    } else if (kind == WAITING) {
        emit(own, meterpress_waiting(&own->meter));
    } else if (kind == PACKET) {
        const size_t max_bytes = (size_t)next(own);
        uint8_t *payload = allocate(own, max_bytes < METERPRESS_LARGEST_PACKET ? max_bytes : METERPRESS_LARGEST_PACKET);
        size = 1;
        emit(own, meterpress_packet(&own->meter, max_bytes, payload, &size));
        emit_bytes(own, payload, size);
    } else if (kind == UPDATE) {
        const uint8_t *blob = bench_bytes(own, &size);
        emit(own, meterpress_update(&own->meter, blob, size));
        emit(own, own->meter.model.identity);
    } else if (kind == CONTEXT) {
        const unsigned channel = (unsigned)next(own);
        emit(own, meterpress_use_context(&own->meter, channel, next(own) ? allocate(own, sizeof(meterpress_sent)) : NULL));
    } else if (kind == ACKNOWLEDGE) {
        const uint8_t *downlink = bench_bytes(own, &size);
        emit(own, meterpress_acknowledge(&own->meter, downlink, size));
    } else if (kind == BOUND) {
        meterpress_channel *channel = own->channels + next(own);
        channel->max_error = next(own);
    } else if (kind == LOAD) {
        const uint8_t *blob = bench_bytes(own, &size);
        emit(own, meterpress_load(&own->model, blob, size));
        emit(own, own->model.identity), emit(own, own->model.interval), emit(own, own->model.max_error);
        emit(own, own->model.depth), emit(own, own->model.time_bits);
    } else if (kind == DECODE) {
        decode(own);
    } else if (kind == REFUSAL) {
        emit(own, own->refusal);
    } else if (kind == FORGET) {
        own->latest = NULL;
    } else {
        acknowledgement(own);
    }
}

/* Each call's instructions are counted from here. */
__attribute__((noinline)) void bench_next_call(void) { __asm__ volatile(""); }

/* `own` starts as zeros, and an emulator's has room after it. Returns the end of the results. */
uint32_t *bench_run(const uint32_t *script, const uint32_t *end, uint32_t *results, bench *own) {
    own->script = script;
    own->results = results;
    while (own->script != end) {
        bench_next_call();
        call(own, next(own));
        emit_word(own, 0), emit_word(own, 0);
    }
    return own->results;
}

#if __STDC_HOSTED__
int main(void) {
    static bench own;
    FILE *given = fopen("script", "rb");
    recorded = fopen("results", "wb");
    fseek(given, 0, SEEK_END);
    const size_t size = (size_t)ftell(given);
    uint32_t *script = malloc(size);
    rewind(given);
    bench_run(script, script + fread(script, sizeof *script, size / sizeof *script, given), NULL, &own);
    return fclose(given) || fclose(recorded);
}
#endif
