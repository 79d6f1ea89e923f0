/* Feeds damaged blobs to the loader and damaged packets to the decoder, for so many rounds from a seed.
 * Sanitizers find any undefined behaviour. A model that loads must also decode what it encodes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "meterpress_packet_decoder.h"

#define READINGS 12
#define CHECK(condition) \
    if (!(condition)) exit(printf("line %d: %s\n", __LINE__, #condition))

static uint64_t state;

/* From 0 up to `limit`. */
static uint32_t draw(uint64_t limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 32) * limit >> 32);
}

static void put_word(uint8_t *at, uint32_t word) {
    for (int byte = 0; byte < 4; byte++) at[byte] = (uint8_t)(word >> (24 - 8 * byte));
}

static void seal(uint8_t *blob, size_t size) {
    uint32_t crc = UINT32_MAX;
    put_word(blob + 4, (uint32_t)size);
    for (size_t bit = 0; bit < 8 * (size - 4); bit++) crc = crc >> 1 ^ ((crc ^ (uint32_t)blob[bit / 8] >> bit % 8) & 1 ? 0xEDB88320u : 0);
    put_word(blob + size - 4, ~crc);
}

/* A copy in just `size` bytes, with a few of its first `span` changed. */
static uint8_t *damaged(const uint8_t *bytes, size_t had, size_t size, size_t span) {
    uint8_t *copy = malloc(size);
    for (size_t at = 0; at < size; at++) copy[at] = at < had ? bytes[at] : (uint8_t)draw(256);
    for (uint32_t left = 1 + draw(3); left; left--) {
        uint8_t *byte = copy + draw(span < size ? span : size);
        const uint32_t values[] = {draw(256), draw(24), 0, 255, *byte + 1u, *byte - 1u, *byte ^ 1u << draw(8)};
        *byte = (uint8_t)values[draw(7)];
    }
    return copy;
}

/* Any readings will do as the context of a damaged packet. */
static const int32_t *any_context(void *counts, unsigned channel, uint32_t end, size_t span, uint32_t *end_register) {
    CHECK(channel < METERPRESS_MOST_CHANNELS && end && span && span <= METERPRESS_DEPTH);
    *end_register = draw(UINT32_MAX);
    return (int32_t *)counts + METERPRESS_DEPTH - span;
}

static unsigned long tried, passed;

static void decode_damaged(const meterpress_model *model, const uint8_t *payload, size_t had, uint32_t time) {
    static int32_t context[METERPRESS_DEPTH];
    static meterpress_decoded decoded;
    const size_t size = draw(2) ? had : 1 + draw(256);
    uint8_t *copy = damaged(payload, draw(4) ? had : draw(had), size, draw(2) ? 8 : size);
    context[draw(METERPRESS_DEPTH)] = draw(9) ? (int32_t)draw(UINT32_MAX) >> draw(32) : INT32_MIN;
    if (size != had || memcmp(copy, payload, size)) {
        const uint32_t received = draw(9) ? time : draw(UINT32_MAX);
        const int taken = meterpress_decode(model, copy, size, received, any_context, context, &decoded) == METERPRESS_OK;
        CHECK(taken == (decoded.count > 0));
        tried++;
        passed += (unsigned)taken;
    }
    free(copy);
}

static void send_and_decode(meterpress_meter *meter) {
    static meterpress_decoded decoded;
    const uint32_t interval = meter->model.interval, bound = meter->channels->max_error;
    const uint32_t first = draw(UINT32_MAX / interval - READINGS - 1), bits = 1 + draw(31);
    uint32_t values[READINGS + 1] = {draw(UINT32_MAX)}, slot = 0;
    for (uint32_t at = 0; at <= READINGS; at++) {
        const uint32_t size = draw((uint32_t)1 << draw(bits));
        if (at) values[at] = draw(4) ? values[at - 1] + size : values[at - 1] - size;
        CHECK(meterpress_push(meter, 0, (first + at) * interval, values[at]) == METERPRESS_OK);
    }
    const uint32_t time = (first + READINGS) * interval;
    uint8_t payload[METERPRESS_LARGEST_PACKET];
    for (size_t size; meterpress_packet(meter, 40 + draw(99), payload, &size) == METERPRESS_OK;) {
        CHECK(meterpress_decode(&meter->model, payload, size, time, NULL, NULL, &decoded) == METERPRESS_OK);
        CHECK(decoded.count == 1 && decoded.runs->start == first + slot && decoded.runs->start_register == values[slot]);
        for (unsigned at = 0; at < decoded.runs->length; at++, slot++) {
            CHECK(labs((long)decoded.counts[at] - (int32_t)(values[slot + 1] - values[slot])) <= (long)bound);
        }
        CHECK(decoded.runs->end_register == values[slot]);
        for (int left = 4; left; left--) decode_damaged(&meter->model, payload, size, time);
    }
    CHECK(slot == READINGS);
}

int main(int count, char **arguments) {
    unsigned long loaded = 0, rounds = strtoul(arguments[count - 1], NULL, 10);
    state = strtoul(arguments[count - 2], NULL, 10);
    for (unsigned long round = 0; round < rounds; round++) {
        const size_t size = draw(8) ? METERPRESS_BLOB_BYTES : 12 + draw(METERPRESS_BLOB_BYTES + 9);
        /* The opening and the program come first. */
        const size_t spans[] = {48, 43 + 5 * METERPRESS_VALUES, size};
        uint8_t *blob = damaged(meterpress_blob, METERPRESS_BLOB_BYTES, size, spans[draw(3)]);
        meterpress_meter meter;
        meterpress_channel channel = {.net = 1, .max_error = draw(2) ? draw((uint32_t)1 << draw(24)) : 0};
        seal(blob, size);
        if (meterpress_begin(&meter, blob, size, &channel, 1) == METERPRESS_OK) {
            loaded++;
            if (UINT32_MAX / meter.model.interval > READINGS + 1) send_and_decode(&meter);
        }
        free(blob);
    }
    printf("%lu %lu %lu\n", loaded, tried, passed);
    return 0;
}
