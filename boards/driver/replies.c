/* A board's replies to many windows, from the model's C. The driver compiles and calls this. */
#include <string.h>

#include "meterpress.h"
#ifdef WITH_EXACT
#include "meterpress_exact.h"
#endif

/* A sketch and then, with a classifier, the class and each class's probability. */
static size_t sketch_reply(const meterpress_window *window, uint8_t *reply) {
#ifndef METERPRESS_SKETCH_BYTES
    return 0;
#elif METERPRESS_CLASSES
    meterpress_class result;
    const size_t size = meterpress_sketch(window, reply, &result);
    if (!size) {
        return 0;
    }
    reply[size] = result.label;
    memcpy(reply + size + 1, result.probabilities, METERPRESS_CLASSES);
    return size + 1 + METERPRESS_CLASSES;
#else
    return meterpress_sketch(window, reply, NULL);
#endif
}

static size_t exact_reply(const meterpress_window *window, uint32_t mode, uint8_t *reply) {
#ifdef WITH_EXACT
    return meterpress_exact(window, mode & 0x7FFFFFFFul, mode >> 31, reply);
#else
    return 0;
#endif
}

/* Writes the replies back to back, and each one's size. Returns the sum of the sizes. */
__attribute__((visibility("default")))
size_t meterpress_replies(size_t windows, int exact, uint32_t mode, const int32_t *counts,
                          const uint8_t *masks, uint8_t *replies, size_t *sizes) {
    size_t used = 0;
    for (size_t row = 0; row < windows; row++) {
        meterpress_window window;
        memcpy(window.counts, counts + row * METERPRESS_READINGS, sizeof window.counts);
        memcpy(window.missing, masks + row * METERPRESS_MASK_BYTES, sizeof window.missing);
        sizes[row] = exact ? exact_reply(&window, mode, replies + used)
                           : sketch_reply(&window, replies + used);
        used += sizes[row];
    }
    return used;
}
