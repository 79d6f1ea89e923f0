/* One channel: from its register's values to the queue of what waits to be sent. Not for use by firmware.
 *
 * A total is the register's value, plus its size for each wrap since the meter started. The queue's
 * words are stretches of totals at consecutive boundaries, the oldest first. Each is its first slot,
 * twice its number of readings plus whether its first total has been sent, and then the totals. A
 * stretch that has all gone stays only while it is the last, since a value may still continue it. */
#ifndef METERPRESS_PACKET_QUEUE_H
#define METERPRESS_PACKET_QUEUE_H

#include "meterpress_packet_format.h"

enum { SLOT, STATE, TOTALS };
#define WAS_SENT 1u
/* For a channel's `slot` before its first value, and for `fallen` unless the latest value fell. */
#define NONE UINT32_MAX
/* A fall that would be a wrap with this gain or more may be a reset. The server tells them apart. */
#define LARGEST_WRAP ${largest_wrap}ul

INLINED unsigned readings_in(const uint32_t *stretch) { return (unsigned)(stretch[STATE] / 2); }
INLINED int has_news(const meterpress_channel *channel) { return channel->used && channel->words[STATE] != WAS_SENT; }

/* Returns whether there was room. */
INLINED int store(meterpress_channel *channel, int continuing) {
    if (!continuing && !has_news(channel)) {
        channel->used = 0;
    }
    if (channel->used + (continuing ? 1 : TOTALS + 1) > METERPRESS_QUEUE_WORDS) {
        return 0;
    }
    if (continuing) {
        channel->words[channel->last + STATE] += 2;
    } else {
        channel->last = channel->used;
        channel->words[channel->used++] = channel->slot;
        channel->words[channel->used++] = 0;
    }
    channel->words[channel->used++] = channel->total;
    return 1;
}

RARE void remove_words(meterpress_channel *channel, unsigned from, unsigned count) {
    channel->used = (uint16_t)(channel->used - count);
    channel->last = (uint16_t)(channel->last ? channel->last - count : 0);
    for (uint32_t *word = channel->words + from, *end = channel->words + channel->used; word != end; word++) {
        /* Not as a call of memmove. */
        OPAQUE(word);
        *word = word[count];
    }
}

/* The oldest stretch's first so many readings have been sent, and with them the total after those. */
RARE void drop(meterpress_channel *channel, unsigned readings) {
    channel->words[SLOT] += readings;
    channel->words[STATE] = (channel->words[STATE] - 2 * (uint32_t)readings) | WAS_SENT;
    if (!has_news(channel) && channel->last) {
        remove_words(channel, 0, TOTALS + readings + 1);
    } else {
        remove_words(channel, TOTALS, readings);
    }
}

/* How far the register has moved to `value`. Returns whether that is backwards. */
INLINED int movement(const meterpress_channel *channel, uint32_t value, uint32_t *size) {
    const uint32_t whole = channel->register_size, half = (whole - 1) / 2 + 1;
    const int lower = value < channel->value;
    const uint32_t forwards = value - channel->value + (lower ? whole : 0);
    /* A register that drops out reads 0, so that is not taken for a wrap. */
    const int backwards = channel->net ? forwards >= half : lower && (!value || forwards >= half || forwards >= LARGEST_WRAP);
    *size = backwards ? whole - forwards : forwards;
    return backwards;
}

INLINED meterpress_status take_value(meterpress_channel *channel, uint32_t slot, uint32_t value) {
    if (slot == channel->slot) {
        return METERPRESS_REPEATED;
    }
    uint32_t size, total = value;
    const int backwards = movement(channel, value, &size);
    int known = channel->slot != NONE;
    if (known && backwards && !channel->net) {
        /* Far below the old value and counting up again, it was reset. */
        if (!(channel->fallen < value && value < channel->value / 2)) {
            channel->fallen = value;
            return METERPRESS_FELL;
        }
        known = 0;
        channel->former_half = channel->value / 2;
    } else if (channel->former_half && channel->former_half <= value) {
        /* If it was no reset, the register has now jumped back, and that is no reading. */
        known = 0;
        channel->former_half = 0;
    }
    if (known && channel->register_size) {
        known = size <= (backwards ? channel->total : UINT32_MAX - channel->total);
        if (known) {
            total = backwards ? channel->total - size : channel->total + size;
        }
    }
    const int continuing = known && size <= INT32_MAX && slot - 1 == channel->slot && !channel->dropped;
    channel->slot = slot;
    channel->value = value;
    channel->total = total;
    channel->fallen = NONE;
    channel->dropped = !store(channel, continuing);
    return channel->dropped ? METERPRESS_FULL : METERPRESS_OK;
}

#endif
