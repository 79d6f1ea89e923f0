/* A packet that is being decoded, and the fields of each run's header. Not for use by firmware. */
#ifndef METERPRESS_PACKET_FIELDS_H
#define METERPRESS_PACKET_FIELDS_H

#include "meterpress_packet_decoder.h"
#include "meterpress_packet_reader.h"

#define MOST_LOW_BITS 17
/* Of the cycle in which a packet's time repeats, this power of two lies after it was received. */
#define AHEAD_SHIFT $ahead_shift

typedef struct {
    reader in;
    const meterpress_model *model;
    uint32_t received;
    meterpress_lookup *lookup;
    void *user;
    covered runs;
    int any_context;
} packet;

/* What a run's header says besides what the caller is given. `span` is 0 unless it has a context. */
typedef struct {
    lattice points;
    int all_zero;
    uint32_t lag, span;
} coding;

/* `before` is the packet's previous run, or NULL. */
static void take_place(packet *own, meterpress_run *run, const meterpress_run *before) {
    static const choice lengths = LENGTHS;
    reader *in = &own->in;
    if (before && take_bits(in, 1)) {
        run->start = before->start;
        run->length = before->length;
        return;
    }
    const uint32_t length = take_choice(in, &lengths, SLOTS_ORDER, 1), interval = own->model->interval;
    int64_t end;
    if (before) {
        const uint32_t negative = take_bits(in, 1);
        const int64_t size = take_number(in, SLOTS_ORDER);
        end = before->start + before->length + (negative ? -size : size);
    } else {
        const int bits = own->model->time_bits, dropped = length && take_bits(in, 1) ? ROUND_BITS : 0;
        const uint32_t time = take_bits(in, bits - dropped) << dropped, cycle = (uint32_t)1 << bits;
        const int64_t latest = (int64_t)divide(own->received, interval) + (cycle >> AHEAD_SHIFT);
        end = latest - (((uint32_t)latest - time) & (cycle - 1));
    }
    const int valid = require(in, length <= MOST_READINGS && end >= length && end <= divide(UINT32_MAX, interval));
    run->length = (uint16_t)(valid ? length : 0);
    run->start = (uint32_t)end - length;
}

static void take_lattice(packet *own, coding *header) {
    static const choice divisors = DIVISORS;
    reader *in = &own->in;
    lattice *points = &header->points;
    const uint32_t divisor = take_choice(in, &divisors, NUMBER_ORDER, 2);
    const uint32_t bound = !divisor ? 0 : take_flag(in) ? take_number(in, BOUND_ORDER) : own->model->max_error;
    header->all_zero = !require(in, divisor <= INT32_MAX && bound <= LARGEST_BOUND) || !divisor;
    set_step(points, header->all_zero ? 1 : divisor, header->all_zero ? 0 : bound);
    set_lowering(points, take_bits(in, bit_length(2 * points->reach)));
    require(in, points->lowering <= 2 * points->reach);
    /* Unlike the encoder's, this `left` is in multiples of the divisor. */
    points->left_negative = points->reach && take_bits(in, 1);
    points->left = points->reach ? take_number(in, bit_length(points->reach)) : 0;
}

/* Any number above the deepest context comes back as one. */
static uint32_t take_slots(reader *in, uint32_t length) {
    if (take_flag(in)) {
        return take_number(in, NUMBER_ORDER);
    }
    const uint32_t runs = take_number(in, MULTIPLE_ORDER);
    return runs > UINT16_MAX ? runs : runs * length;
}

static uint32_t take_amount(reader *in, const coding *header, int net) {
    const int negative = header->span && net && take_bits(in, 1);
    const uint32_t scale = header->points.divisor > 1 && !take_flag(in) ? header->points.divisor : 1;
    int width;
    if (take_flag(in)) {
        width = (int)take_bits(in, RARE_WIDTH_BITS);
    } else if ((width = (int)take_bits(in, WIDTH_BITS)) != 0) {
        width += header->span ? GAINED_WIDTHS : WHOLE_WIDTHS;
    }
    if (!require(in, width <= 32) || !width) {
        return 0;
    }
    const uint32_t value = (uint32_t)1 << (width - 1) | take_bits(in, width - 1);
    require(in, value <= divide(UINT32_MAX, scale));
    return negative ? 0 - value * scale : value * scale;
}

/* Of a run with readings, after its place. With a context, `start_register` is what was gained since. */
static void take_header(packet *own, meterpress_run *run, const meterpress_run *before, coding *header) {
    reader *in = &own->in;
    const uint32_t channel = take_flag(in) ? take_number(in, CHANNEL_ORDER) : before ? before->channel + 1u : 0;
    const int rare = take_flag(in);
    run->channel = (uint8_t)channel;
    run->net = rare && take_bits(in, 1);
    header->points.negative = run->net && take_bits(in, 1);
    run->register_size = rare && take_bits(in, 1) ? register_size_of((unsigned)take_bits(in, SIZE_BITS)) : 0;
    const uint32_t low_bits = rare ? take_number(in, 0) : 0, depth = own->model->depth;
    header->points.low_bits = require(in, channel < METERPRESS_MOST_CHANNELS && low_bits <= MOST_LOW_BITS) ? (int)low_bits : 0;
    take_lattice(own, header);
    run->max_error = header->points.reach * header->points.divisor;
    header->lag = header->span = 0;
    if (take_flag(in)) {
        own->any_context = 1;
        header->lag = take_slots(in, run->length);
        header->span = take_flag(in) ? take_slots(in, run->length) : depth;
        require(in, header->lag < depth && header->lag < run->start && header->span && header->span <= depth);
    }
    run->start_register = header->span && !header->lag ? 0 : take_amount(in, header, run->net);
}

#endif
