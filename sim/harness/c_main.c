/* Runs the generated C on the bench's steps, and gives the bench's events.
 *
 * Natively this is a program from the file `steps` to the file `events`, with probes. In an
 * emulator, one of the `run_` functions is called with both in memory. Each returns the end of its
 * events. */
#include "meterpress.h"
#if EXACT
#include "meterpress_exact.h"
#include "meterpress_history.h"
#endif

#include "c_probe.h"

#if __STDC_HOSTED__
#include <stdio.h>
#include <string.h>
static FILE *recorded;
void emit(int32_t channel, int32_t value) {
    const int32_t event[2] = {channel, value};
    fwrite(event, sizeof event, 1, recorded);
}
#else
#define emit(channel, value) (*events++ = (channel), *events++ = (value))
#endif

#define INLINE static inline __attribute__((always_inline))
/* All but sketches are given as rows of values, each ended by -1, so that a row may be empty. */
#define end_row() emit(FRAME, -1)
#define emit_bytes(bytes, size) \
    for (size_t byte = 0, count = (size); byte < count; byte++) emit(FRAME, (uint8_t)(bytes)[byte])

INLINE const uint64_t *read_window(const uint64_t *step, meterpress_window *window) {
    meterpress_start(window);
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++, step++) {
        /* Each slot first holds junk, as it would after an earlier window. */
        window->counts[slot] = ~(int32_t)(uint32_t)*step;
        if (!(*step >> 32 & 1)) {
            meterpress_put(window, slot, (int32_t)(uint32_t)*step);
        }
    }
    return step;
}

#if SKETCH
int32_t *run_sketch(const uint64_t *step, const uint64_t *end, int32_t *events) {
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
#endif

#if EXACT
/* Each window follows its mode, which holds a bound, or with `fit` a size in bytes. */
INLINE int32_t *run_modes(const uint64_t *step, const uint64_t *end, int32_t *events, int fit) {
    meterpress_window window;
    uint8_t frame[METERPRESS_EXACT_BYTES];
    while (end - step > METERPRESS_READINGS) {
        const uint32_t number = *step & INT32_MAX;
        const int total = *step >> 31 & 1;
        step = read_window(step + 1, &window);
        emit_bytes(frame, fit ? meterpress_fit(&window, number, total, frame)
                              : meterpress_exact(&window, number, total, frame));
        end_row();
    }
    emit(INPUT, 0);
    return events;
}

int32_t *run_exact(const uint64_t *step, const uint64_t *end, int32_t *events) {
    return run_modes(step, end, events, 0);
}

int32_t *run_fit(const uint64_t *step, const uint64_t *end, int32_t *events) {
    return run_modes(step, end, events, 1);
}

/* Each window follows its mode, which has these above it. */
enum { FORGET = 1, FIT = 2, LOSE = 4 };
#define ACTIONS(step) ((int)((step) >> 40))

INLINE size_t encode_after(const meterpress_context *context, const meterpress_window *window, uint64_t mode,
                           uint8_t *frame, meterpress_receipt *receipt) {
    const uint32_t number = mode & INT32_MAX;
    const int total = mode >> 31 & 1;
    return ACTIONS(mode) & FIT ? meterpress_fit_after(context, window, number, total, frame, receipt)
                               : meterpress_exact_after(context, window, number, total, frame, receipt);
}

int32_t *run_context(const uint64_t *step, const uint64_t *end, int32_t *events) {
    meterpress_context context;
    meterpress_window window;
    meterpress_receipt receipt;
    uint8_t frame[METERPRESS_EXACT_BYTES];
    /* Junk, as on a stack. */
    for (size_t slot = 0; slot < METERPRESS_CONTEXT_SLOTS; slot++) {
        context.kept[slot] = 1;
    }
    while (end - step > METERPRESS_READINGS) {
        const uint64_t mode = *step;
        step = read_window(step + 1, &window);
        if (ACTIONS(mode) & FORGET) {
            meterpress_forget(&context);
        }
        const size_t size = encode_after(&context, &window, mode, frame, &receipt);
        emit_bytes(frame, size);
        end_row();
        if (size && !(ACTIONS(mode) & LOSE)) {
            meterpress_remember(&context, &window, &receipt);
        } else {
            meterpress_skip(&context);
        }
        for (size_t slot = METERPRESS_CONTEXT_SLOTS - METERPRESS_READINGS; slot < METERPRESS_CONTEXT_SLOTS; slot++) {
            emit(RESULT, context.kept[slot] ? count_of(context.kept[slot]) : INT32_MIN);
        }
    }
    emit(INPUT, 0);
    return events;
}

/* Instructions are counted from here. */
__attribute__((noinline)) void start_counting(void) { __asm__ volatile(""); }

/* For its costs: the last window is encoded, with those before it as context. Gives its size. */
int32_t *run_day(const uint64_t *step, const uint64_t *end, int32_t *events) {
    meterpress_context context;
    meterpress_window window;
    meterpress_receipt receipt = {*step & INT32_MAX, 0};
    uint8_t frame[METERPRESS_EXACT_BYTES];
    meterpress_forget(&context);
    for (; end - step > 1 + METERPRESS_READINGS; step += 1 + METERPRESS_READINGS) {
        read_window(step + 1, &window);
        meterpress_remember(&context, &window, &receipt);
    }
    start_counting();
    read_window(step + 1, &window);
    emit(FRAME, (int32_t)encode_after(&context, &window, *step, frame, &receipt));
    emit(INPUT, 0);
    return events;
}
#endif

/* The rest of what the headers promise, on one window without gaps. */
int32_t *run_calls(const uint64_t *step, const uint64_t *end, int32_t *events) {
    meterpress_window window;
    for (int shift = 24; shift >= 0; shift -= 8) {
        emit(FRAME, METERPRESS_MODEL_ID >> shift & 0xFF);
    }
    end_row();

    /* Slots outside the window leave it empty. */
    meterpress_start(&window);
    const int past = meterpress_put(&window, METERPRESS_READINGS, 1);
    const int far_past = meterpress_put(&window, SIZE_MAX, 1);
#if SKETCH
    uint8_t frame[METERPRESS_FRAME_BYTES];
    emit(FRAME, (int32_t)meterpress_sketch(&window, frame, NULL));
#endif
#if EXACT
    uint8_t exact[METERPRESS_EXACT_BYTES];
    emit(FRAME, (int32_t)meterpress_exact(&window, 0, 0, exact));
    emit(FRAME, (int32_t)meterpress_fit(&window, sizeof exact, 0, exact));
#endif
    end_row();

    /* Slots come in any order, and the later of two readings stands. */
    emit(FRAME, past);
    emit(FRAME, far_past);
    for (size_t slot = (size_t)(end - step); slot--;) {
        meterpress_put(&window, slot, -1);
        emit(FRAME, meterpress_put(&window, slot, (int32_t)(uint32_t)step[slot]));
    }
    end_row();
#if SKETCH
    emit_bytes(frame, meterpress_sketch(&window, frame, NULL));
    end_row();
#endif
#if METERPRESS_CLASSES
    for (int index = 0; index < METERPRESS_CLASSES; index++) {
        const char *letter = meterpress_class_names[index];
        do emit(FRAME, (uint8_t)*letter); while (*letter++);
    }
    end_row();
#endif
    emit(INPUT, 0);
    return events;
}

#if __STDC_HOSTED__
int main(int count, char **arguments) {
    static uint64_t steps[1 << 21];
    FILE *given = fopen("steps", "rb");
    recorded = fopen("events", "wb");
    const uint64_t *end = steps + fread(steps, sizeof *steps, sizeof steps / sizeof *steps, given);
    const char *task = arguments[count - 1];
#if SKETCH
    if (!strcmp(task, "sketch")) run_sketch(steps, end, NULL);
#endif
    if (!strcmp(task, "calls")) run_calls(steps, end, NULL);
#if EXACT
    if (!strcmp(task, "exact")) run_exact(steps, end, NULL);
    if (!strcmp(task, "fit")) run_fit(steps, end, NULL);
    if (!strcmp(task, "context")) run_context(steps, end, NULL);
#endif
    return fclose(given) || fclose(recorded);
}
#endif
