/* How firmware calls the encoder. This file also runs on a PC, where it prints one frame:
 *
 *     cc example.c $example_sources -o example && ./example
 */
#include <stdio.h>

#include "meterpress.h"
#ifndef METERPRESS_SKETCH_BYTES
#include "meterpress_exact.h"
#endif

static meterpress_window window;

/* A meter would queue the frame for its radio, with the time at which the window began. */
static void transmit(const uint8_t *frame, size_t size) {
    for (size_t byte = 0; byte < size; byte++) {
        printf("%02x", (unsigned)frame[byte]);
    }
    printf("\n");
}

#ifdef METERPRESS_SKETCH_BYTES
static void on_window_end(void) {
    uint8_t frame[METERPRESS_FRAME_BYTES];
#if METERPRESS_CLASSES
    meterpress_class result;
    const size_t size = meterpress_sketch(&window, frame, &result);
#else
    const size_t size = meterpress_sketch(&window, frame, NULL);
#endif
    if (size) {
        transmit(frame, size);
#if METERPRESS_CLASSES
        puts(meterpress_class_names[result.label]);
#endif
    }
    meterpress_start(&window);
}
#else
static void on_window_end(void) {
    uint8_t frame[METERPRESS_EXACT_BYTES];
    const size_t size = meterpress_exact(&window, METERPRESS_USUAL_MAX_ERROR, 0, frame);
    if (size) {
        transmit(frame, size);
    }
    meterpress_start(&window);
}
#endif

int main(void) {
    meterpress_start(&window);
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++) {
        /* The power was out during slot 2, so it gets no reading. */
        if (slot != 2) {
            meterpress_put(&window, slot, slot % 16 < 4 ? 900 : 120);
        }
    }
    on_window_end();
    return 0;
}
