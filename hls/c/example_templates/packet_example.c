/* Firmware for a meter with two registers, and a small world for it to run in on a PC:
 *
 *     cc packet_example.c $example_sources -o meter
 *     ./meter > packets.csv
 *
 * It prints the packets that arrived, as a server would log them. On stderr it tells what happened
 * on the way, and each register's true gain. Its update over the air is a copy of the built-in model,
 * or else the file that you name: the meterpress_model.bin of another model.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "meterpress_packet.h"

enum { IMPORT, EXPORT, CHANNELS };
/* The import register has eight decimal digits. The export register has 32 bits. */
#define IMPORT_SIZE 100000000ul
#define BANK_BYTES (2 * METERPRESS_BLOB_BYTES)

/* ---- What a board provides ---- */

static uint32_t clock_seconds(void);
static uint32_t read_register(unsigned channel);
static size_t radio_max_bytes(void);
static void radio_send(const uint8_t *payload, size_t size);
static void report(const char *event, meterpress_status status);

/* Flash, which outlasts a reboot. An update goes to the bank that the running model is not in. */
static struct {
    uint8_t banks[2][BANK_BYTES];
    size_t sizes[2];
    unsigned running;
} flash;

/* ---- The firmware ---- */

#define READINGS_A_PACKET 16

static meterpress_meter meter;
static meterpress_channel channels[CHANNELS];

static meterpress_status on_boot(void) {
    channels[IMPORT].register_size = IMPORT_SIZE;
    channels[EXPORT].max_error = 5; /* each reading within 5 counts, and the total still exact */

    const unsigned bank = flash.running;
    if (meterpress_begin(&meter, flash.banks[bank], flash.sizes[bank], channels, CHANNELS) == METERPRESS_OK) {
        return METERPRESS_OK;
    }
    /* No update has come yet, or its bank is damaged. */
    return meterpress_begin(&meter, meterpress_blob, METERPRESS_BLOB_BYTES, channels, CHANNELS);
}

static void send_what_waits(void) {
    uint8_t payload[METERPRESS_LARGEST_PACKET];
    size_t size;
    while (meterpress_packet(&meter, radio_max_bytes(), payload, &size) == METERPRESS_OK) {
        radio_send(payload, size);
    }
}

/* A timer calls this at each multiple of METERPRESS_INTERVAL on the clock. */
static void on_boundary(void) {
    const uint32_t now = clock_seconds();
    for (unsigned channel = 0; channel < CHANNELS; channel++) {
        const meterpress_status status = meterpress_push(&meter, channel, now, read_register(channel));
        if (status != METERPRESS_OK) {
            report("a value was not stored", status); /* its energy is in the next one that is */
        }
    }
    if (meterpress_waiting(&meter) >= READINGS_A_PACKET * CHANNELS) {
        send_what_waits();
    }
}

static void on_download(const uint8_t *blob, size_t size) {
    const unsigned spare = !flash.running;
    meterpress_status status = METERPRESS_TOO_LARGE;
    if (size <= BANK_BYTES) {
        memcpy(flash.banks[spare], blob, size);
        status = meterpress_update(&meter, flash.banks[spare], size);
    }
    if (status == METERPRESS_OK) {
        flash.sizes[spare] = size;
        flash.running = spare;
    }
    report(status == METERPRESS_OK ? "took a new model" : "refused a blob, and kept its model", status);
}

/* ---- The world: a household, a clock, a poor radio link and a server's log ---- */

/* What happens when, in intervals. */
enum { POOR_LINK = 40, CLOCK_SET = 125, BAD_UPDATE = 200, GOOD_UPDATE = 230, OFF = 330, ON = 335, SLOW_RADIO = 420,
       FAST_RADIO = 470, GOOD_LINK = 640, END = 672 };
/* In January 2026. */
#define START (1767571200ul / METERPRESS_INTERVAL * METERPRESS_INTERVAL)

static unsigned step, sent, lost;
static uint32_t gained[CHANNELS];

static uint32_t random_below(uint32_t limit) {
    static uint32_t state = 1;
    state = state * 1664525u + 1013904223u;
    return (state >> 16) % limit;
}

static uint32_t true_seconds(void) { return (uint32_t)(START + step * METERPRESS_INTERVAL); }

/* It is three intervals fast until the network sets it. */
static uint32_t clock_seconds(void) {
    return true_seconds() + (uint32_t)(step < CLOCK_SET ? 3 * METERPRESS_INTERVAL : 0);
}

/* The import register starts just short of its size, so it wraps on the way. */
static uint32_t read_register(unsigned channel) {
    return channel == IMPORT ? (uint32_t)((IMPORT_SIZE - 50000 + gained[IMPORT]) % IMPORT_SIZE) : 1234567 + gained[EXPORT];
}

static void use_energy(void) {
    const unsigned of_day = step % 96;
    const int sunny = of_day >= 40 && of_day < 60, cooking = of_day >= 72 && of_day < 78;
    gained[IMPORT] += sunny ? 0 : 90 + random_below(30) + (cooking ? 500 + random_below(200) : 0);
    gained[EXPORT] += sunny ? 300 + random_below(100) : 0;
}

static size_t radio_max_bytes(void) { return step >= SLOW_RADIO && step < FAST_RADIO ? 11 : 51; }

static void radio_send(const uint8_t *payload, size_t size) {
    sent++;
    if (step >= POOR_LINK && step < GOOD_LINK && random_below(8) == 0) {
        lost++;
        return;
    }
    printf("0042,%lu,", (unsigned long)true_seconds());
    for (size_t byte = 0; byte < size; byte++) {
        printf("%02x", (unsigned)payload[byte]);
    }
    printf("\n");
}

static void report(const char *event, meterpress_status status) {
    fprintf(stderr, status == METERPRESS_OK ? "interval %u: %s\n" : "interval %u: %s (status %d)\n", step, event, (int)status);
}

static void power_on(void) {
    memset(&meter, 0, sizeof meter);
    memset(channels, 0, sizeof channels);
    const meterpress_status status = on_boot();
    report(status == METERPRESS_OK ? "booted" : "could not boot", status);
    if (status != METERPRESS_OK) {
        exit(EXIT_FAILURE);
    }
}

static size_t read_update(const char *path, uint8_t *blob, size_t room) {
    if (!path) {
        memcpy(blob, meterpress_blob, METERPRESS_BLOB_BYTES);
        return METERPRESS_BLOB_BYTES;
    }
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    const size_t size = fread(blob, 1, room, file);
    fclose(file);
    return size;
}

int main(int argc, char **argv) {
    static uint8_t update[BANK_BYTES + 1];
    const size_t update_size = read_update(argc > 1 ? argv[1] : NULL, update, sizeof update);

    puts("meter,received,payload");
    power_on();
    on_boundary();
    for (step = 1; step <= END; step++) {
        use_energy();
        if (step == CLOCK_SET) {
            report("the clock was set back", METERPRESS_OK);
        } else if (step == BAD_UPDATE || step == GOOD_UPDATE) {
            update[update_size / 2] ^= 1; /* one bit is wrong the first time, and right the second */
            on_download(update, update_size);
        } else if (step == ON) {
            power_on();
        }
        if (step < OFF || step >= ON) {
            on_boundary();
        }
    }
    send_what_waits();

    fprintf(stderr, "%u of %u packets were lost\n", lost, sent);
    for (unsigned channel = 0; channel < CHANNELS; channel++) {
        fprintf(stderr, "channel %u gained %.12g$unit\n", channel, gained[channel] * $resolution);
    }
    return 0;
}
