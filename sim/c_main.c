/* Runs the generated C on the bench's steps, and gives the bench's events.
 *
 * Natively this is a program from the file `steps` to the file `events`, with probes. In an
 * emulator, `run` is called with both in memory. */
#include "meterpress.h"
#ifdef EXACT
#include "meterpress_exact.h"
#endif

#include "c_probe.h"

#if __STDC_HOSTED__
#include <stdio.h>
static FILE *recorded;
void emit(int32_t channel, int32_t value) {
    const int32_t event[2] = {channel, value};
    fwrite(event, sizeof event, 1, recorded);
}
#else
#define emit(channel, value) (*events++ = (channel), *events++ = (value))
#endif

static inline __attribute__((always_inline)) const uint64_t *read_window(const uint64_t *step, meterpress_window *window) {
    meterpress_start(window);
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++, step++) {
        /* A missing slot holds junk, as it would after an earlier window. */
        window->counts[slot] = (int32_t)(uint32_t)*step;
        if (!(*step >> 32 & 1)) {
            meterpress_put(window, slot, window->counts[slot]);
        }
    }
    return step;
}

/* Returns the end of the events. */
int32_t *run(const uint64_t *step, const uint64_t *end, int32_t *events) {
    meterpress_window window;
    uint8_t frame[METERPRESS_FRAME_BYTES];
    while (end - step >= METERPRESS_READINGS) {
        step = read_window(step, &window);
#if METERPRESS_CLASSES
        meterpress_class result;
        const size_t size = meterpress_sketch(&window, frame, &result);
        for (int32_t index = 0; size && index < METERPRESS_CLASSES; index++) {
            const int32_t last = index == METERPRESS_CLASSES - 1;
            emit(RESULT, last << 16 | result.probabilities[index] << 8 | result.label);
        }
#else
        const size_t size = meterpress_sketch(&window, frame, NULL);
#endif
        for (size_t byte = 0; byte < size; byte++) {
            emit(FRAME, (byte == size - 1) << 8 | frame[byte]);
        }
    }
    emit(INPUT, 0);
    return events;
}

#ifdef EXACT
/* The same for windows that each follow their mode. */
int32_t *run_exact(const uint64_t *step, const uint64_t *end, int32_t *events) {
    meterpress_window window;
    uint8_t frame[METERPRESS_EXACT_BYTES];
    while (end - step > METERPRESS_READINGS) {
        const uint32_t mode = (uint32_t)*step;
        step = read_window(step + 1, &window);
        const size_t size = meterpress_exact(&window, mode & INT32_MAX, (int)(mode >> 31), frame);
        for (size_t byte = 0; byte < size; byte++) {
            emit(FRAME, (byte == size - 1) << 8 | frame[byte]);
        }
    }
    emit(INPUT, 0);
    return events;
}
#else
#define run_exact run
#endif

#if __STDC_HOSTED__
int main(int count, char **arguments) {
    static uint64_t steps[1 << 21];
    FILE *given = fopen("steps", "rb");
    recorded = fopen("events", "wb");
    const size_t read = fread(steps, sizeof *steps, sizeof steps / sizeof *steps, given);
    (count > 1 && *arguments[1] ? run_exact : run)(steps, steps + read, NULL);
    return fclose(given) || fclose(recorded);
}
#endif
