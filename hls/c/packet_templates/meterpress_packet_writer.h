/* Writes as much of a run as fits, and ends a packet. Not for use by firmware. */
#ifndef METERPRESS_PACKET_WRITER_H
#define METERPRESS_PACKET_WRITER_H

#include "meterpress_packet_header.h"
#include "meterpress_packet_model.h"

/* A bound's own bits outweigh what it saves on fewer readings. */
#define LEAST_BOUNDED $least_bounded
#define LONGEST_RUN (METERPRESS_QUEUE_WORDS - 3 < MOST_READINGS ? METERPRESS_QUEUE_WORDS - 3 : MOST_READINGS)

/* The coder starts with a frame's first byte. A packet has none, so that is put at -1 and never written. */
INLINED void start_packet(draft *packet, const meterpress_model *model, uint8_t *payload, size_t max_bytes) {
    start_writing(&packet->out, payload, max_bytes - CHECK_BYTES, 0);
    packet->out.size = SIZE_MAX;
    packet->model = model;
    packet->written = packet->next_channel = 0;
    packet->runs.digests = 0;
    packet->runs.contexts = 0;
}

/* Whether the range has doubled so often that the packet's last flag may not fit. */
INLINED int is_full(const coder *out) { return 8 * (out->size + 1) + (size_t)out->bits - 7 >= 8 * out->room; }

/* All that a run can change of the code before it. That takes one carry at most. */
typedef struct {
    uint32_t low, range, pending;
    size_t size;
    uint8_t bits, last_byte;
} checkpoint;

INLINED void set_checkpoint(checkpoint *saved, const coder *out) {
    saved->low = out->low;
    saved->range = out->range;
    saved->pending = out->pending;
    saved->bits = (uint8_t)out->bits;
    saved->size = out->size;
    saved->last_byte = out->size - 1 < out->room ? out->frame[out->size - 1] : 0;
}

INLINED void roll_back(coder *out, const checkpoint *saved) {
    out->low = saved->low;
    out->range = saved->range;
    out->pending = saved->pending;
    out->bits = saved->bits;
    out->size = saved->size;
    if (out->size - 1 < out->room && out->frame[out->size - 1] != saved->last_byte) {
        for (size_t at = out->size - 1; out->frame[at]-- == 0;) {
            at--;
        }
    }
}

/* What follows a reading's symbol. */
INLINED void put_rest(coder *out, lattice *points, int32_t count, int32_t quotient, uint16_t held) {
    if (UNLIKELY(is_escape(held))) {
        put_number(out, magnitude((quotient >> points->low_bits) - ((int32_t)held - SYMBOLS)), NUMBER_ORDER);
    }
    if (UNLIKELY(points->low_bits) && (held != SYMBOLS || put_flag(out, quotient != 0))) {
        put_bits(out, (uint32_t)quotient, points->low_bits);
    }
    if (points->left) {
        const uint32_t point = point_size(points, magnitude(count));
        const int moves = settle(points, count, point) != point;
        if (point) {
            put_bit(out, moves);
        } else {
            put_flag(out, moves);
        }
    }
}

/* Returns how many readings leave room for the packet's last flag. `kept` gets the first ones'
 * frequencies, or already has them all if `predicted`. */
INLINED unsigned put_readings(draft *packet, uint16_t *now, size_t oldest, frequencies *kept, int predicted) {
    offer *run = &packet->run;
    predictor past;
    past.model = packet->model;
    past.now = now;
    past.oldest = (uint16_t)oldest;
    meterpress_start_predicting(&past, &run->points, run->start, run->length);
    for (unsigned slot = 0; slot < run->length; slot++) {
        const int32_t count = gain_at(run->totals + slot), quotient = quotient_of(&run->points, count);
        const uint16_t held = held_of(&run->points, quotient);
        frequencies *found = kept + smaller((int32_t)slot, METERPRESS_KEPT_PREDICTIONS);
        if (!predicted) {
            meterpress_predict_next(&past);
            meterpress_frequencies(&past, held, found);
            move_on(&past, held);
        }
        put(&packet->out, found->below, found->count, found->total);
        put_rest(&packet->out, &run->points, count, quotient, held);
        if (is_full(&packet->out)) {
            return slot;
        }
    }
    return run->length;
}

/* Tries the planned run, and shortens it until it fits. Returns whether it does; if not, the packet is
 * as it was. `now` and `oldest` are as the predictor takes them. */
SHARED int write_run(draft *packet, uint16_t *now, size_t oldest) {
    offer *run = &packet->run;
    frequencies kept[METERPRESS_KEPT_PREDICTIONS + 1];
    checkpoint saved;
    set_checkpoint(&saved, &packet->out);
    for (int predicted = 0;; predicted = METERPRESS_KEPT_PREDICTIONS && run->length <= METERPRESS_KEPT_PREDICTIONS) {
        if (packet->written) {
            put_flag(&packet->out, 1);
        }
        start_settling(run);
        put_header(packet);
        unsigned fitted = 0;
        if (!is_full(&packet->out)) {
            fitted = run->all_zero ? run->length : put_readings(packet, now, oldest, kept, predicted);
            if (fitted == run->length) {
                break;
            }
        }
        roll_back(&packet->out, &saved);
        if (fitted < (run->points.reach ? LEAST_BOUNDED : 1)) {
            return 0;
        }
        run->length = fitted;
    }
    packet->end = run->start + run->length;
    packet->length = (uint16_t)run->length;
    packet->next_channel = (uint8_t)(run->channel + 1);
    if (!packet->written++) {
        packet->runs.first_end = packet->end;
    }
    return 1;
}

/* A function of its own, so that its row is not on the stack beside that of a run with context. */
SHARED int write_alone(draft *packet) {
    uint16_t row[ROW_PLACES(LONGEST_RUN, 0)];
    packet->run.span = 0;
    return write_run(packet, row + LONGEST_RUN, 0);
}

/* Rounds the code up to whole bytes, after which a decoder takes zeros. Returns the packet's size. */
RARE size_t end_packet(draft *packet) {
    coder *out = &packet->out;
    put_flag(out, 0);
    const uint32_t up = 0 - out->low;
    if (up ? (out->pending + 1) >> out->bits && up < out->range : !out->pending) {
        add_and_shift(out, up, 0);
    } else {
        add_and_shift(out, up & (((uint32_t)1 << (24 + out->bits)) - 1), 8 - out->bits);
    }
    const uint16_t check = check_of(packet->model, out->frame, out->size, &packet->runs);
    out->frame[out->size] = (uint8_t)(check >> 8);
    out->frame[out->size + 1] = (uint8_t)check;
    return out->size + CHECK_BYTES;
}

#endif
