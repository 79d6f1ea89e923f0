/* A window to its exact or bounded frame: predicted, or packed where that is no larger. */
#include "meterpress_history.h"

#undef meterpress_exact
#undef meterpress_fit

#define EACH_READING(slot, window) \
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++) \
        if (!IS_MISSING(window, slot))

#define FORM_FIELD_BITS $form_field_bits
#define DIVISOR_BITS $divisor_bits
#define WIDTH_BITS $width_bits
#define GAP_ODDS $gap_odds

enum { USUAL = $usual, WITH_HEADER = $with_header };
enum { PREDICTED, UNSIGNED, SIGNED, ABOVE_LEAST };

/* A reading comes back within `reach`, which is a multiple of `divisor`. */
typedef struct {
    uint32_t divisor, reach;
    int own_bound, negative, total, low_bits;
    int silent; /* every quotient is 0, and none is sent */
} plan;

static uint32_t magnitude(int32_t count) { return count < 0 ? 0 - (uint32_t)count : (uint32_t)count; }

static uint64_t step_of(const plan *how) { return 2 * (uint64_t)how->reach + how->divisor; }

static uint32_t quotient_size(const plan *how, int32_t count) {
    return step_of(how) > UINT32_MAX ? 0 : (magnitude(count) + how->reach) / (uint32_t)step_of(how);
}

static void make_plan(const meterpress_window *window, uint32_t bound, int exact_total, plan *how) {
    uint32_t divisor = 0, seen = 0;
    EACH_READING(slot, window) {
        for (uint32_t other = magnitude(window->counts[slot]); other && divisor != 1;) {
            const uint32_t remainder = divisor % other;
            divisor = other;
            other = remainder;
        }
    }
    /* A divisor has to pay for its place in the header. */
    how->divisor = divisor && divisor > 2 * (uint64_t)(bound % divisor) + 1 + bound / 4 ? divisor : 1;
    how->reach = bound - bound % how->divisor;
    how->own_bound = bound != METERPRESS_USUAL_MAX_ERROR;
    how->total = exact_total && how->reach;
    how->negative = 0;
    EACH_READING(slot, window) {
        const uint32_t size = quotient_size(how, window->counts[slot]);
        seen |= size;
        how->negative |= size && window->counts[slot] < 0;
    }
    how->low_bits = bit_length(seen >> SYMBOL_BITS);
    how->silent = how->own_bound && !seen;
}

static void start(coder *out, uint8_t *frame, int kind) {
    frame[0] = (uint8_t)(kind << TAG_BITS | TAG);
    out->low = 0;
    out->range = STATE_TOP;
    out->frame = frame;
    out->size = 1;
}

static void put_header(coder *out, const plan *how, int gaps, int extras) {
    static const uint8_t common[] = {$common_divisors};
    uint32_t choice = 0;
    while (choice < sizeof common && common[choice] != how->divisor) {
        choice++;
    }
    put_bits(out, (uint32_t)(PREDICTED << 1 | gaps), FORM_FIELD_BITS + 1);
    put_bits(out, choice << 1 | (uint32_t)extras, DIVISOR_BITS + 1);
    if (choice == sizeof common) {
        put_number(out, how->divisor);
    }
    if (extras) {
        const int shifted = how->low_bits || how->silent;
        put_bits(out, (uint32_t)(how->negative << 3 | how->total << 2 | shifted << 1 | how->own_bound), 4);
        put_bits(out, (uint32_t)how->low_bits, shifted * WIDTH_BITS);
        if (how->own_bound) {
            put_number(out, how->reach / how->divisor);
        }
    }
}

static size_t write_predicted(const meterpress_window *window, const plan *how, int gaps, uint8_t *frame) {
    const int extras = how->own_bound || how->negative || how->total || how->low_bits;
    const int usual = !gaps && !extras && how->divisor == 1;
    coder out;
    start(&out, frame, usual ? USUAL : WITH_HEADER);
    if (!usual) {
        put_header(&out, how, gaps, extras);
    }
    for (size_t slot = 0; gaps && slot < METERPRESS_READINGS; slot++) {
        const int changes = !IS_MISSING(window, slot) != !(slot && IS_MISSING(window, slot - 1));
        put(&out, changes ? GAP_ODDS - 1 : 0, changes ? 1 : GAP_ODDS - 1, GAP_ODDS);
    }

    history past;
    mixture next;
    int64_t left = 0;
    past.count = past.least = past.greatest = past.activity = 0;
    EACH_READING(slot, window) {
        const int32_t count = window->counts[slot];
        const int64_t quotient = (count < 0 ? -1 : 1) * (int64_t)quotient_size(how, count);
        if (!how->silent) {
            predict(&past, slot, bit_length(step_of(how)) + how->low_bits, &next);
            put_symbol(&out, &past, &next, how->negative ? -SYMBOLS : 0, (int32_t)quotient >> how->low_bits);
            put_bits(&out, (uint64_t)quotient, how->low_bits);
        }
        left += count - quotient * (int64_t)step_of(how);
    }
    if (how->total) {
        put_number(&out, (uint64_t)(left < 0 ? -2 * left - 1 : 2 * left));
    }
    return finish(&out);
}

static size_t packed_size(uint32_t present, int width, int base_bits) {
    const uint32_t mask_bits = present < METERPRESS_READINGS ? METERPRESS_READINGS : 0;
    return 2 + (present * (uint32_t)width + mask_bits + (uint32_t)base_bits + 7) / 8;
}

size_t meterpress_exact(const meterpress_window *window, uint32_t max_error, int exact_total,
                        uint8_t frame[METERPRESS_EXACT_BYTES]) {
    int32_t least = INT32_MAX, greatest = INT32_MIN;
    uint32_t present = 0;
    meterpress_same_model();
    EACH_READING(slot, window) {
        least = window->counts[slot] < least ? window->counts[slot] : least;
        greatest = window->counts[slot] > greatest ? window->counts[slot] : greatest;
        present++;
    }
    if (!present) {
        return 0;
    }
    const int gaps = present < METERPRESS_READINGS;
    const int range_bits = bit_length((uint32_t)greatest - (uint32_t)least);
    int form = least < 0 ? SIGNED : UNSIGNED;
    int width = bit_length((uint32_t)(greatest > ~least ? greatest : ~least)) + (least < 0);
    size_t packed = packed_size(present, width, 0);
    if (packed_size(present, range_bits, 32) < packed) {
        form = ABOVE_LEAST;
        packed = packed_size(present, width = range_bits, 32);
    }
    /* A flat window is always packed, so that it comes back exactly. */
    if (range_bits) {
        plan how;
        make_plan(window, max_error < METERPRESS_LARGEST_MAX_ERROR ? max_error : METERPRESS_LARGEST_MAX_ERROR,
                  exact_total, &how);
        const size_t size = write_predicted(window, &how, gaps, frame);
        if (size < packed) {
            return size;
        }
    }

    const uint32_t base = form == ABOVE_LEAST ? (uint32_t)least : 0;
    coder out;
    start(&out, frame, WITH_HEADER);
    put_bits(&out, (uint32_t)(form << 1 | gaps), FORM_FIELD_BITS + 1);
    put_bits(&out, (uint32_t)(width - (form == SIGNED)), WIDTH_BITS);
    put_bits(&out, base, form == ABOVE_LEAST ? 32 : 0);
    for (size_t slot = 0; gaps && slot < METERPRESS_READINGS; slot++) {
        put_bits(&out, IS_MISSING(window, slot) != 0, 1);
    }
    EACH_READING(slot, window) {
        put_bits(&out, (uint32_t)window->counts[slot] - base, width);
    }
    return finish(&out);
}

size_t meterpress_fit(const meterpress_window *window, size_t max_bytes, int exact_total,
                      uint8_t frame[METERPRESS_EXACT_BYTES]) {
    /* Tries 0, 1, 3, 7 and so on, then bisects; every bound below `first` is too tight. */
    uint32_t first = 0, bound = 0;
    while (meterpress_exact(window, bound, exact_total, frame) > max_bytes) {
        if (bound == METERPRESS_LARGEST_MAX_ERROR) {
            return 0;
        }
        first = bound + 1;
        bound = 2 * bound + 1;
    }
    while (first < bound) {
        const uint32_t tried = (first - 1 + bound) / 2;
        if (meterpress_exact(window, tried, exact_total, frame) <= max_bytes) {
            bound = tried;
        } else {
            first = tried + 1;
        }
    }
    return meterpress_exact(window, bound, exact_total, frame);
}
