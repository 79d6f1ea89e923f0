/* A channel's latest readings as the server decodes them, and runs that take them as context. Only
 * meterpress_use_context and meterpress_acknowledge lead here. Not for use by firmware.
 *
 * `kept` is a ring, whose `count` readings end before the place `next` and at the slot `end`. They go
 * back a window more than the predictor sees, so an acknowledgement may come that late. `span` is 0
 * unless one was taken. */
#ifndef METERPRESS_PACKET_CONTEXT_H
#define METERPRESS_PACKET_CONTEXT_H

#include "meterpress_packet_writer.h"

#define RING (METERPRESS_DEPTH + METERPRESS_DEPTH / 7)
/* A context that is older than this many windows saves too little to be used. */
#define OLDEST_WINDOWS $oldest_windows

/* No packet needs one from another era. */
INLINED uint32_t era_of(const meterpress_model *model, uint32_t slot) { return slot >> (model->time_bits - 1); }

INLINED void forget(meterpress_sent *sent) {
    if (sent) {
        sent->count = sent->span = 0;
    }
}

INLINED size_t place_at(const meterpress_sent *sent, size_t age) {
    return sent->next >= age ? sent->next - age : sent->next + (RING - age);
}

/* Of the run that was just written. */
INLINED void remember(meterpress_sent *sent, draft *packet) {
    offer *run = &packet->run;
    start_settling(run);
    for (unsigned slot = 0; slot < run->length; slot++) {
        const int32_t count = gain_at(run->totals + slot);
        uint32_t size = magnitude(count);
        if (run->points.reach) {
            size = settle(&run->points, count, point_size(&run->points, size));
        }
        sent->kept[sent->next] = kept_of(size, count < 0);
        sent->next = (uint16_t)(sent->next + 1 < RING ? sent->next + 1 : 0);
    }
    sent->count = (uint16_t)smaller((int32_t)(sent->count + run->length), packet->model->depth + packet->model->period);
    sent->end = packet->end;
    sent->era = era_of(packet->model, run->start);
}

/* The symbols of so many readings, from `kept` backwards. Most need only a short division. */
SHARED void recall_symbols(uint16_t *symbol, size_t count, const int16_t *kept, const lattice *points) {
    const uint32_t plain = !points->low_bits && points->step.divisor < SYMBOLS / 2 ? SYMBOLS : 0;
    const uint32_t least = points->least_size, raising = points->raising;
    const divider step = COPY_OF(points->step);
    for (const uint16_t *end = symbol + count; symbol != end; symbol++) {
        const uint32_t size = (uint32_t)(uint16_t)*--kept - 1;
        if (UNLIKELY(size >= plain)) {
            *symbol = held_of(points, quotient_of(points, count_of(*kept)));
        } else {
            *symbol = (uint16_t)(SYMBOLS + (UNLIKELY(size < least) ? 0 : divide_short(size + raising, &step)));
        }
    }
}

/* Fills now[1] to now[oldest]. The ring may wrap among them. */
INLINED void recall(const meterpress_sent *sent, const offer *run, uint16_t *now, size_t oldest) {
    for (size_t age = 1; age <= run->lag; age++) {
        /* Not as a call of memset. */
        OPAQUE(age);
        now[age] = UNKNOWN;
    }
    const size_t count = oldest - run->lag, end = place_at(sent, run->lag), later = count < end ? count : end;
    recall_symbols(now + 1 + run->lag, later, sent->kept + end, &run->points);
    recall_symbols(now + 1 + run->lag + later, count - later, sent->kept + RING, &run->points);
}

/* As write_alone, but with any context that may be used, and the readings are then remembered. */
static int write_remembered(draft *packet, meterpress_sent *sent) {
    uint16_t row[ROW_PLACES(LONGEST_RUN, METERPRESS_DEPTH)];
    const meterpress_model *model = packet->model;
    offer *run = &packet->run;
    const int continues = run->was_sent && sent->count && era_of(model, sent->end) == sent->era;
    size_t oldest = 0;
    run->span = 0;
    if (continues && sent->span) {
        const uint32_t lag = sent->end - sent->acknowledged_end;
        if (lag ? lag <= OLDEST_WINDOWS * (uint32_t)model->period : run->totals[0] == sent->acknowledged_register) {
            run->lag = (uint16_t)lag;
            run->span = sent->span;
            run->base = sent->acknowledged_register;
        }
    }
    if (run->span && !run->all_zero) {
        oldest = (size_t)smaller((int32_t)run->lag + run->span, model->depth);
        recall(sent, run, row + LONGEST_RUN, oldest);
    }
    if (!write_run(packet, row + LONGEST_RUN, oldest)) {
        return 0;
    }
    if (run->span) {
        cover_digest(&packet->runs, sent->digest);
    }
    if (!continues) {
        forget(sent);
    }
    remember(sent, packet);
    return 1;
}

/* One channel's part of a downlink. One that is not of these very readings takes back the one before it. */
INLINED int take_acknowledgement(meterpress_sent *sent, const meterpress_model *model, const uint8_t *entry) {
    const uint32_t lag = (uint16_t)(sent->end - two_bytes(entry + 1)), span = two_bytes(entry + 3);
    sent->span = 0;
    if (!span || span > model->depth || lag + span > sent->count) {
        return 0;
    }
    sent->acknowledged_end = sent->end - lag;
    sent->acknowledged_register = four_bytes(entry + 5);
    uint16_t digest = digest_start(entry[0], sent->acknowledged_end, (size_t)span, sent->acknowledged_register);
    for (size_t age = (size_t)(lag + span); age > lag; age--) {
        digest = with_kept(digest, sent->kept[place_at(sent, age)]);
    }
    if (digest != two_bytes(entry + 9)) {
        return 0;
    }
    sent->digest = digest;
    sent->span = (uint16_t)span;
    return 1;
}

#endif
