/* Collects a window of readings. */
#include "meterpress_model.h"

#undef meterpress_start
#undef meterpress_put

void meterpress_start(meterpress_window *window) {
    meterpress_same_model();
    for (size_t byte = 0; byte < METERPRESS_MASK_BYTES; byte++) {
        const size_t slots = METERPRESS_READINGS - 8 * byte;
        window->missing[byte] = (uint8_t)(0xFF00u >> (slots < 8 ? slots : 8));
    }
}

int meterpress_put(meterpress_window *window, size_t slot, int32_t count) {
    if (slot >= METERPRESS_READINGS) {
        return 0;
    }
    window->counts[slot] = count;
    window->missing[slot / 8] &= (uint8_t)~MASK_BIT(slot);
    return 1;
}
$sketch