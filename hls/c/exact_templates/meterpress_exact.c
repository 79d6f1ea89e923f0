/* A window to its exact or bounded frame: predicted, or packed where that is no larger. */
#include "meterpress_coder.h"
#include "meterpress_history.h"
#include "meterpress_mixture.h"

#undef meterpress_exact
#undef meterpress_fit
#undef meterpress_forget
#undef meterpress_exact_after
#undef meterpress_fit_after
#undef meterpress_remember
#undef meterpress_skip

enum { PREDICTED = $predicted, PACKED = $packed };
enum { UNSIGNED = $unsigned, SIGNED = $signed, ABOVE_BASE = $above_base };
#define FORM_FIELD_BITS $form_bits
#define WIDTH_BITS $width_bits
#define BASE_BITS $base_bits
#define COMMON_DIVISOR $common_divisor
#define NUMBER_ORDER $number_order
#define RUN_ORDER $run_order
#define GAP_ORDER $gap_order

/* Runs of present and of missing slots alternate. Only the first can be empty. */
RARE void put_runs(coder *out, const meterpress_window *window) {
    int missing = 0;
    for (size_t slot = 0, least = 0; slot < METERPRESS_READINGS; least = 1, missing = !missing) {
        const size_t start = slot;
        while (slot < METERPRESS_READINGS && !IS_MISSING(window, slot) == !missing) {
            slot++;
        }
        put_number(out, (uint32_t)(slot - start - least), missing ? GAP_ORDER : RUN_ORDER);
    }
}

/* By a divisor under 2^31. */
RARE uint64_t long_divide(uint64_t dividend, uint32_t divisor) {
    uint32_t remainder = 0;
    for (int step = 0; step < 64; step++) {
        remainder = remainder << 1 | (uint32_t)(dividend >> 63);
        dividend += dividend;
        if (remainder >= divisor) {
            remainder -= divisor;
            dividend |= 1;
        }
    }
    return dividend;
}

RARE void put_header(coder *out, const survey *found, const lattice *points, uint32_t bound, int context) {
    const int gaps = found->present < METERPRESS_READINGS;
    if (put_flag(out, points->negative || points->low_bits)) {
        /* It is between the bits for a length of its own and for escapes, which no window needs. */
        put_bits(out, (uint32_t)points->negative << 1, 3);
        put_number(out, (uint32_t)points->low_bits, 0);
    }
    put_flag(out, context);
    put_flag(out, gaps);
    put_bits(out, points->divisor > 1, 1);
    if (points->divisor > 1 && put_flag(out, points->divisor != COMMON_DIVISOR)) {
        put_number(out, points->divisor - 2, NUMBER_ORDER);
    }
    if (put_flag(out, bound != METERPRESS_USUAL_MAX_ERROR)) {
        uint32_t zeros = 0;
        for (; bound >> NUMBER_ORDER && !(bound & 1); bound >>= 1) {
            zeros++;
        }
        put_number(out, bound, NUMBER_ORDER);
        put_number(out, zeros, 0);
    }
    if (points->reach && !put_flag(out, !points->lowering)) {
        put_bits(out, points->lowering - 1, bit_length(2 * points->reach - 1));
    }
    if (gaps) {
        put_runs(out, found->window);
    }
    if (points->reach && put_flag(out, points->settles)) {
        put_bits(out, (uint32_t)points->left_negative, 1);
        put_long_number(out, long_divide(points->left, points->divisor), bit_length(points->reach));
    }
}

/* What follows a reading's symbol: its low bits, and whether its point moves. */
SHARED void put_rest(coder *out, lattice *points, int32_t count, int32_t quotient) {
    if (points->low_bits && (quotient >> points->low_bits || put_flag(out, quotient != 0))) {
        put_bits(out, (uint32_t)quotient, points->low_bits);
    }
    if (points->left) {
        const uint32_t point = point_size(points, magnitude(count));
        const int moves = settle(points, count, point) != point;
        if (point) {
            put_bits(out, (uint32_t)moves, 1);
        } else {
            put_flag(out, moves);
        }
    }
}

SHARED void put_predicted(coder *out, const meterpress_context *context, const survey *found,
                          const meterpress_receipt *asked) {
    const meterpress_window *window = found->window;
    lattice points;
    history past;
    sources from = {context, window, &points, NULL};
    plan(&points, found, asked->max_error, asked->exact_total);
    put_header(out, found, &points, asked->max_error, start_history(&past, &from));
    const int32_t lowest = points.negative ? 0 : SYMBOLS;
    const int gaps = found->present < METERPRESS_READINGS, any_rest = points.low_bits || points.left;
    for (size_t slot = 0;;) {
        uint16_t held = UNKNOWN;
        if (!(UNLIKELY(gaps) && IS_MISSING(window, slot))) {
            mixture next;
            frequencies own;
            meterpress_predict(&past, slot, &next);
            const int32_t quotient = quotient_of(&points, window->counts[slot]);
            held = (uint16_t)(SYMBOLS + (quotient >> points.low_bits));
            frequencies_of(&next, lowest, held, &own);
            put(out, own.below, own.count, own.total);
            if (any_rest) {
                put_rest(out, &points, window->counts[slot], quotient);
            }
        }
        if (++slot == METERPRESS_READINGS) {
            return;
        }
        advance(&past, &from, slot, held);
    }
}

INLINED size_t packed_size(uint32_t present, int width, uint32_t base_bits) {
    const uint32_t mask_bits = present < METERPRESS_READINGS ? METERPRESS_READINGS : 0;
    return (size_t)(2 + (present * (uint32_t)width + mask_bits + base_bits + 7) / 8);
}

/* Returns the frame's size, of which only `room` bytes are written. `receipt` comes with what is
 * asked, and a packed frame makes its bound 0. */
RARE size_t write_frame(const meterpress_context *context, const survey *found, meterpress_receipt *receipt,
                        uint8_t *frame, size_t room) {
    const meterpress_window *window = found->window;
    const int32_t least = found->least, greatest = found->greatest;
    const int gaps = found->present < METERPRESS_READINGS;
    const int range_bits = bit_length((uint32_t)greatest - (uint32_t)least);
    int form = least < 0 ? SIGNED : UNSIGNED;
    int width = bit_length((uint32_t)larger(greatest, ~least)) + (least < 0);
    size_t packed = packed_size(found->present, width, 0);
    if (packed_size(found->present, range_bits, BASE_BITS) < packed) {
        form = ABOVE_BASE;
        width = range_bits;
        packed = packed_size(found->present, width, BASE_BITS);
    }
    coder out;
    /* A flat window is always packed, so that it comes back exactly. */
    if (least < greatest) {
        start_writing(&out, frame, room, PREDICTED << TAG_BITS | TAG);
        put_predicted(&out, context, found, receipt);
        if (finish(&out) < packed) {
            return out.size;
        }
    }
    receipt->max_error = 0;
    if (!found->present) {
        return 0;
    }
    const uint32_t base = form == ABOVE_BASE ? (uint32_t)least : 0;
    start_writing(&out, frame, room, PACKED << TAG_BITS | TAG);
    put_bits(&out, (uint32_t)(form << 1 | gaps), FORM_FIELD_BITS + 1);
    put_bits(&out, (uint32_t)(width - (form == SIGNED)), WIDTH_BITS);
    put_bits(&out, base, form == ABOVE_BASE ? BASE_BITS : 0);
    for (size_t slot = 0; gaps && slot < METERPRESS_READINGS; slot++) {
        put_bits(&out, IS_MISSING(window, slot) != 0, 1);
    }
    EACH_READING(slot, window) {
        put_bits(&out, (uint32_t)window->counts[slot] - base, width);
    }
    return finish(&out);
}

size_t meterpress_exact_after(const meterpress_context *context, const meterpress_window *window,
                              uint32_t max_error, int exact_total,
                              uint8_t frame[METERPRESS_EXACT_BYTES], meterpress_receipt *receipt) {
    meterpress_receipt own;
    survey found;
    meterpress_same_model();
    receipt = receipt ? receipt : &own;
    receipt->max_error = max_error < METERPRESS_LARGEST_MAX_ERROR ? max_error : METERPRESS_LARGEST_MAX_ERROR;
    receipt->exact_total = exact_total;
    take_survey(window, &found);
    return write_frame(context, &found, receipt, frame, METERPRESS_EXACT_BYTES);
}

size_t meterpress_exact(const meterpress_window *window, uint32_t max_error, int exact_total,
                        uint8_t frame[METERPRESS_EXACT_BYTES]) {
    return meterpress_exact_after(NULL, window, max_error, exact_total, frame, NULL);
}

void meterpress_forget(meterpress_context *context) {
    for (size_t slot = 0; slot < METERPRESS_CONTEXT_SLOTS; slot++) {
        context->kept[slot] = 0;
    }
}

void meterpress_skip(meterpress_context *context) {
    for (size_t slot = 0; slot < METERPRESS_CONTEXT_SLOTS; slot++) {
        const size_t later = slot + METERPRESS_READINGS;
        context->kept[slot] = later < METERPRESS_CONTEXT_SLOTS ? context->kept[later] : 0;
    }
}

FOR_SIZE void meterpress_remember(meterpress_context *context, const meterpress_window *window,
                         const meterpress_receipt *receipt) {
    int16_t *kept = context->kept + METERPRESS_CONTEXT_SLOTS - METERPRESS_READINGS;
    survey found;
    lattice points;
    meterpress_skip(context);
    take_survey(window, &found);
    plan(&points, &found, receipt->max_error, receipt->exact_total);
    EACH_READING(slot, window) {
        const int32_t count = window->counts[slot];
        kept[slot] = kept_of(settle(&points, count, point_size(&points, magnitude(count))), count < 0);
    }
}

/* Fitting a size. Bounds are tried from a ladder. A rough size, from the readings' steps, picks the
 * first rung, and each real size then calibrates it. */
#define RUNG_BITS $rung_bits
#define RUNGS $rungs
#define MARGIN $margin
#define ROUGH_A_BYTE $rough_a_byte
#define HEADER_BYTES $header_bytes
#define ENOUGH_TRIES $enough_tries

INLINED uint32_t bound_at(int32_t rung) {
    const int32_t octaves = larger((rung >> RUNG_BITS) - 1, 0);
    return (uint32_t)(rung - (octaves << RUNG_BITS)) << octaves;
}

SHARED uint32_t rough_size(const uint8_t steps[METERPRESS_READINGS], int32_t rung) {
    const int32_t level = logarithm(2 * bound_at(rung)) - MARGIN, least = larger(level, 0);
    uint32_t size = 0;
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++) {
        size += steps[slot] > least ? (uint32_t)(steps[slot] - level) : 0;
    }
    return size;
}

/* The lowest rung from `low` to `high` whose rough size is within the goal, or else `high`. That
 * size is left in `rough`. */
RARE int32_t choose_rung(const meterpress_window *window, int32_t low, int32_t high, uint32_t goal, uint32_t *rough) {
    uint8_t steps[METERPRESS_READINGS];
    int32_t before = 0;
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++) {
        const int32_t count = IS_MISSING(window, slot) ? before : window->counts[slot];
        const uint32_t step = (uint32_t)larger(count, before) - (uint32_t)smaller(count, before);
        steps[slot] = (uint8_t)logarithm(step < INT32_MAX ? step : INT32_MAX);
        before = count;
    }
    if (low == 0 && rough_size(steps, 0) <= goal + (goal >> 2)) {
        high = 0;
    }
    while (low < high) {
        const int32_t middle = (low + high) >> 1;
        if (rough_size(steps, middle) <= goal) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    *rough = rough_size(steps, low);
    return low;
}

/* rough * aim / size, for numbers of bytes under 2^16. Any goal above every rough size is as good. */
INLINED uint32_t scaled(uint32_t rough, uint32_t aim, uint32_t size) {
    const uint32_t whole = divide(rough, size);
    return aim && whole > divide(INT32_MAX, aim) ? INT32_MAX : whole * aim + divide((rough - whole * size) * aim, size);
}

FOR_SIZE size_t meterpress_fit_after(const meterpress_context *context, const meterpress_window *window,
                            size_t max_bytes, int exact_total,
                            uint8_t frame[METERPRESS_EXACT_BYTES], meterpress_receipt *receipt) {
    /* At this limit or above, the first try is exact and fits. */
    const int32_t limit = (int32_t)(max_bytes < 2 * METERPRESS_EXACT_BYTES ? max_bytes : 2 * METERPRESS_EXACT_BYTES);
    uint32_t goal = ROUGH_A_BYTE * (uint32_t)larger(limit - HEADER_BYTES, 0), rough;
    int32_t too_tight = -1, fitting = RUNGS;
    size_t best = 0;
    meterpress_receipt own, tried = {0, exact_total};
    survey found;
    receipt = receipt ? receipt : &own;
    *receipt = tried;
    take_survey(window, &found);
    for (int tries = 0, good = 0; fitting - too_tight > 1; tries++) {
        /* While nothing fits, each try is at least twice as far from the last. */
        const int32_t stride = tries > 1 && fitting == RUNGS ? (int32_t)1 << smaller(tries, 9) : 1;
        const int32_t rung = choose_rung(window, smaller(too_tight + stride, fitting - 1), fitting - 1, goal, &rough);
        /* An exact frame that may fit is always worth a try. */
        if (good && rung) {
            break;
        }
        /* A try is written after the best frame so far, so that a miss does not spoil it. */
        const size_t room = METERPRESS_EXACT_BYTES - best;
        tried.max_error = bound_at(rung);
        const size_t size = write_frame(context, &found, &tried, frame + best, room);
        if ((int32_t)size > limit) {
            too_tight = rung;
        } else {
            if (size > room) {
                tried.max_error = bound_at(rung);
                write_frame(context, &found, &tried, frame, METERPRESS_EXACT_BYTES);
            }
            for (size_t byte = 0; size <= room && byte < size; byte++) {
                frame[byte] = frame[best + byte];
            }
            best = size;
            fitting = rung;
            receipt->max_error = tried.max_error;
        }
        good = (rung == fitting && (int32_t)size >= limit - (limit >> 5)) || (fitting < RUNGS && tries + 1 >= ENOUGH_TRIES);
        /* After two misses it aims a little lower. */
        const int32_t aim = limit - HEADER_BYTES - (tries && fitting == RUNGS ? 1 + (limit >> 5) : 0);
        goal = scaled(rough, (uint32_t)larger(aim, 0), (uint32_t)larger((int32_t)size - HEADER_BYTES, 1));
    }
    return best;
}

size_t meterpress_fit(const meterpress_window *window, size_t max_bytes, int exact_total,
                      uint8_t frame[METERPRESS_EXACT_BYTES]) {
    return meterpress_fit_after(NULL, window, max_bytes, exact_total, frame, NULL);
}
