/* A packet that is being written, and the header of each run in it. Not for use by firmware. */
#ifndef METERPRESS_PACKET_HEADER_H
#define METERPRESS_PACKET_HEADER_H

#include "meterpress_coder.h"
#include "meterpress_packet_plan.h"

typedef struct meterpress_draft {
    coder out;
    const meterpress_model *model;
    uint8_t written; /* runs */
    /* Of the latest of those. `next_channel` is 1 more than its channel. */
    uint8_t next_channel;
    uint16_t length;
    uint32_t end;
    covered runs;
    offer run; /* that is being tried */
} draft;

/* Returns whether the value is none of those listed. */
RARE int put_choice(coder *out, const choice *among, uint32_t value) {
    unsigned index = 0;
    while (index < among->count && among->values[index] != value) {
        index++;
    }
    const uint8_t *below = among->below + index;
    put(out, below[0], (uint32_t)(below[1] - below[0]), among->below[among->count + 1]);
    return index == among->count;
}

/* Returns the bit. */
RARE int put_bit(coder *out, int bit) {
    put_bits(out, bit != 0, 1);
    return bit;
}

RARE void put_place(draft *packet) {
    static const choice lengths = LENGTHS;
    coder *out = &packet->out;
    const unsigned length = packet->run.length;
    const uint32_t end = packet->run.start + length;
    if (packet->written && put_bit(out, end == packet->end && length == packet->length)) {
        return;
    }
    if (put_choice(out, &lengths, length)) {
        put_number(out, length - 1, SLOTS_ORDER);
    }
    if (packet->written) {
        put_number(out, put_bit(out, end < packet->end) ? packet->end - end : end - packet->end, SLOTS_ORDER);
    } else {
        const int dropped = length && put_bit(out, end % (1 << ROUND_BITS) == 0) ? ROUND_BITS : 0;
        put_bits(out, end >> dropped, packet->model->time_bits - dropped);
    }
}

/* A meter that sends at regular times has only multiples of its runs' length. */
RARE void put_slots(coder *out, uint32_t slots, uint32_t length) {
    const uint32_t runs = divide(slots, length);
    if (put_flag(out, runs * length != slots)) {
        put_number(out, slots, NUMBER_ORDER);
    } else {
        put_number(out, runs, MULTIPLE_ORDER);
    }
}

RARE void put_register(coder *out, const offer *run) {
    const uint32_t divisor = run->points.divisor;
    uint32_t amount = run->span ? run->totals[0] - run->base : run->totals[0];
    if (run->span && run->net && put_bit(out, amount > INT32_MAX)) {
        amount = 0 - amount;
    }
    if (divisor > 1) {
        const uint32_t multiple = divide(amount, divisor);
        amount = put_flag(out, multiple * divisor != amount) ? amount : multiple;
    }
    const int width = bit_length(amount), field = width - (run->span ? GAINED_WIDTHS : WHOLE_WIDTHS);
    if (put_flag(out, width && (field <= 0 || field >= 1 << WIDTH_BITS))) {
        put_bits(out, (uint32_t)width, RARE_WIDTH_BITS);
    } else {
        put_bits(out, width ? (uint32_t)field : 0, WIDTH_BITS);
    }
    put_bits(out, amount, width - 1);
}

RARE void put_lattice(coder *out, const offer *run, uint32_t usual_bound) {
    static const choice divisors = DIVISORS;
    const lattice *points = &run->points;
    if (put_choice(out, &divisors, run->all_zero ? 0 : points->divisor)) {
        put_number(out, points->divisor - 2, NUMBER_ORDER);
    }
    if (!run->all_zero && put_flag(out, run->bound != usual_bound)) {
        put_number(out, run->bound, BOUND_ORDER);
    }
    if (points->reach) {
        put_bits(out, points->lowering, bit_length(2 * points->reach));
        put_bit(out, points->left_negative);
        put_number(out, divide((uint32_t)points->left, points->divisor), bit_length(points->reach));
    }
}

RARE void put_header(draft *packet) {
    coder *out = &packet->out;
    const offer *run = &packet->run;
    put_place(packet);
    if (!run->length) {
        put_bits(out, run->channel, CHANNEL_BITS);
        put_bit(out, run->net);
        put_bits(out, run->size_code, SIZE_BITS);
        put_bits(out, run->totals[0], 32);
        return;
    }
    if (put_flag(out, run->channel != packet->next_channel)) {
        put_number(out, run->channel, CHANNEL_ORDER);
    }
    if (put_flag(out, run->net || run->size_code || run->points.low_bits)) {
        if (put_bit(out, run->net)) {
            put_bit(out, run->points.negative);
        }
        if (put_bit(out, run->size_code != 0)) {
            put_bits(out, run->size_code, SIZE_BITS);
        }
        put_number(out, (uint32_t)run->points.low_bits, 0);
    }
    put_lattice(out, run, packet->model->max_error);
    if (put_flag(out, run->span != 0)) {
        put_slots(out, run->lag, run->length);
        if (put_flag(out, run->span != packet->model->depth)) {
            put_slots(out, run->span, run->length);
        }
    }
    if (!run->span || run->lag) {
        put_register(out, run);
    }
}

#endif
