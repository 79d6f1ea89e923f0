/* The checks that a blob must pass. The predictor relies on each of them, and has none of its own.
 * Not for use by firmware. */
#ifndef METERPRESS_PACKET_LOADER_H
#define METERPRESS_PACKET_LOADER_H

#include "meterpress_packet_model.h"

#define MAGIC ${magic}ul
#define SHORTEST_WINDOW 4
#define LONGEST_WINDOW $longest_window
#define MOST_VALUES $most_values
#define LARGEST_FACTOR $largest_factor
#define SLOWEST_AVERAGE $slowest_average
#define LARGEST_SHIFT $largest_shift
/* A bit for each operation that gives 0 to 255. */
#define BYTE_OPERATIONS ${byte_operations}ul
/* A layer's products add up to less than 2^29, so no sum overflows with a bias under this. */
#define BIAS_LIMIT ((uint32_t)1 << 30)

/* `left` counts the bytes from `at` to the CRC. */
typedef struct {
    const uint8_t *blob, *at;
    size_t left;
    unsigned matches, values, width;
} inspection;

/* The next so many bytes, or NULL if the blob lacks them. */
RARE const uint8_t *take_bytes(inspection *parts, uint32_t bytes) {
    if (bytes > parts->left) {
        return NULL;
    }
    parts->left -= (size_t)bytes;
    return (parts->at += bytes) - bytes;
}

RARE uint32_t crc_32(const uint8_t *bytes, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t at = 0; at < size; at++) {
        crc ^= bytes[at];
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
        }
    }
    return ~crc;
}

/* Of a step that has been checked. */
INLINED int gives_a_byte(const uint8_t *blob, unsigned step) {
    return BYTE_OPERATIONS >> blob[AT_PROGRAM + STEP_BYTES * step] & 1;
}

INLINED int is_valid_step(inspection *parts, const uint8_t *step, unsigned number) {
    const unsigned operation = step[0], a = two_bytes(step + 1), b = two_bytes(step + 3);
    if (operation >= OP_AVERAGE) {
        parts->values++;
        return operation == OP_AVERAGE && a < number && gives_a_byte(parts->blob, a) && b && b <= SLOWEST_AVERAGE;
    }
    if (operation >= OP_MIN) {
        return a < number && b < number;
    }
    if (operation == OP_MATCH || operation == OP_DISTANCE) {
        parts->matches = a < parts->matches ? parts->matches : a + 1;
        return a < MOST_MATCHES;
    }
    if (operation == OP_BACK) {
        return a && a <= two_bytes(parts->blob + AT_DEPTH);
    }
    return operation != OP_CONSTANT || (uint16_t)(a + SYMBOLS) < 2 * SYMBOLS;
}

RARE int has_valid_opening(const uint8_t *blob) {
    const unsigned period = two_bytes(blob + AT_PERIOD);
    return four_bytes(blob + AT_GRID) && period >= SHORTEST_WINDOW && period <= LONGEST_WINDOW &&
           two_bytes(blob + AT_DEPTH) >= DAYS * period && four_bytes(blob + AT_BOUND) <= LARGEST_BOUND &&
           two_bytes(blob + AT_STEPS) <= MOST_VALUES && two_bytes(blob + AT_FEATURES) && blob[AT_CENTRES] &&
           blob[AT_CENTRES] <= MOST_CENTRES && blob[AT_LAYERS];
}

RARE int has_valid_specification(inspection *parts) {
    const uint8_t *blob = parts->blob, *each;
    const unsigned steps = two_bytes(blob + AT_STEPS), features = two_bytes(blob + AT_FEATURES);
    for (unsigned number = 0; number < steps; number++) {
        if (!(each = take_bytes(parts, STEP_BYTES)) || !is_valid_step(parts, each, number)) {
            return 0;
        }
    }
    for (uint32_t number = 0; number < (uint32_t)features + blob[AT_CENTRES]; number++) {
        if (!(each = take_bytes(parts, INDEX_BYTES)) || two_bytes(each) >= steps ||
            (number < features && !gives_a_byte(blob, two_bytes(each)))) {
            return 0;
        }
    }
    for (unsigned left = blob[AT_CANDIDATES]; left; left--) {
        if (!(each = take_bytes(parts, CANDIDATE_BYTES)) || !two_bytes(each) ||
            two_bytes(each) > two_bytes(blob + AT_DEPTH) - COMPARED || !each[2] || each[2] > LARGEST_FACTOR) {
            return 0;
        }
    }
    return 1;
}

RARE int has_valid_network(inspection *parts) {
    unsigned inputs = parts->width = two_bytes(parts->blob + AT_FEATURES);
    for (unsigned layers = parts->blob[AT_LAYERS]; layers; layers--) {
        const uint8_t *layer = take_bytes(parts, LAYER_BYTES);
        if (!layer || !two_bytes(layer) || layer[2] > LARGEST_SHIFT) {
            return 0;
        }
        for (unsigned neurons = two_bytes(layer); neurons; neurons--) {
            const uint8_t *neuron = take_bytes(parts, (uint32_t)inputs + BIAS_BYTES);
            if (!neuron || four_bytes(neuron) + BIAS_LIMIT >= 2 * BIAS_LIMIT) {
                return 0;
            }
        }
        inputs = two_bytes(layer);
        parts->width = inputs > parts->width ? inputs : parts->width;
    }
    return inputs == 2u * parts->blob[AT_CENTRES] && !parts->left;
}

RARE meterpress_status inspect(inspection *parts, const uint8_t *blob, size_t size) {
    if (size < AT_SIZE || four_bytes(blob) != MAGIC) {
        return METERPRESS_NOT_A_BLOB;
    }
    if (size < AT_PROGRAM + CRC_BYTES || four_bytes(blob + AT_SIZE) != size) {
        return METERPRESS_BAD_SIZE;
    }
    if (crc_32(blob, size - CRC_BYTES) != four_bytes(blob + size - CRC_BYTES)) {
        return METERPRESS_DAMAGED;
    }
    parts->blob = blob;
    parts->at = blob + AT_PROGRAM;
    parts->left = size - AT_PROGRAM - CRC_BYTES;
    parts->matches = 1;
    parts->values = two_bytes(blob + AT_STEPS);
    if (!has_valid_opening(blob) || !has_valid_specification(parts) || !has_valid_network(parts)) {
        return METERPRESS_INVALID;
    }
    if (parts->values > METERPRESS_VALUES || parts->width > METERPRESS_WIDTH || two_bytes(blob + AT_DEPTH) > METERPRESS_DEPTH) {
        return METERPRESS_TOO_LARGE;
    }
    return METERPRESS_OK;
}

#endif
