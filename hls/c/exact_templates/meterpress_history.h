/* From a frame's symbols so far to the distribution of the next. Not for use by firmware. */
#ifndef METERPRESS_HISTORY_H
#define METERPRESS_HISTORY_H

#include "meterpress_coder.h"
#include "meterpress_model.h"

#define FEATURES $features
#define COMPONENTS $components
#define SYMBOL_BITS $symbol_bits
#define SYMBOLS ((int32_t)1 << SYMBOL_BITS)
#define LOOK_BACK $look_back
#define RECENT $recent
#define STEPS $steps
#define MIDDLE $middle
#define MOST_COUNTED $most_counted
#define HIGHEST_WEIGHT $highest_weight
#define WEIGHT_SHIFT $weight_shift
#define HIGHEST_SHARPNESS $highest_sharpness
#define HALVING_BITS $halving_bits
#define FRACTION_BITS $fraction_bits
#define FARTHEST ${farthest}ul
#define WHOLE ${whole}ul
#define RING 128

void meterpress_predictor(int section, const int16_t *inputs, int16_t *outputs);

typedef struct {
    int16_t symbols[RING];
    int32_t count, least, greatest, activity;
} history;

typedef struct {
    int32_t centres[COMPONENTS];
    int16_t outputs[2 * COMPONENTS]; /* each component's weight and sharpness */
} mixture;

/* What came before the first symbol is taken to equal it. */
static int32_t aged(const history *past, int32_t age) {
    return past->count ? past->symbols[(age < past->count ? past->count - age : 0) % RING] : 0;
}

static int32_t size_of(int32_t difference) { return difference < 0 ? -difference : difference; }

/* Of `size` + 1, in eighths of an octave. */
static int32_t logarithm(int32_t size) {
    const uint32_t value = (uint32_t)size + 1;
    int octave = 0;
    while (value >> octave > 1) {
        octave++;
    }
    return 8 * octave + (int32_t)(value << 3 >> octave & 7);
}

static int16_t signed_logarithm(int32_t difference) {
    return (int16_t)(MIDDLE + (difference < 0 ? -1 : 1) * logarithm(size_of(difference)));
}

/* The symbol that followed the three most like the last three; of equals, the latest. */
static int32_t find_match(const history *past, int32_t *distance) {
    const int32_t one = aged(past, 1), two = aged(past, 2), three = aged(past, 3);
    int32_t age = past->count < LOOK_BACK ? past->count + !past->count : LOOK_BACK, match = 0;
    int32_t first = aged(past, age + 1), second = aged(past, age + 2), third = aged(past, age + 3);
    for (*distance = INT32_MAX; age > 0; age--) {
        const int32_t followed = aged(past, age);
        const int32_t apart = 4 * size_of(first - one) + 2 * size_of(second - two) + size_of(third - three);
        if (apart <= *distance) {
            *distance = apart;
            match = followed;
        }
        third = second;
        second = first;
        first = followed;
    }
    return match;
}

static void predict(history *past, size_t slot, int coarseness, mixture *next) {
    static const uint8_t centre_ages[] = {$centre_ages};
    ALIGNED int16_t features[PADDED(FEATURES)];
    int16_t *feature = features;
    int32_t distance;
    const int32_t last = aged(past, 1), match = find_match(past, &distance);
    past->least = past->count <= 1 || last < past->least ? last : past->least;
    past->greatest = past->count <= 1 || last > past->greatest ? last : past->greatest;
    past->activity += logarithm(size_of(last - aged(past, 2))) - (past->activity >> 3);

    for (int32_t age = 2; age <= RECENT; age++) {
        *feature++ = signed_logarithm(aged(past, age) - last);
    }
    for (int32_t age = 1; age <= STEPS; age++) {
        *feature++ = (int16_t)(2 * logarithm(size_of(aged(past, age) - aged(past, age + 1))));
    }
    *feature++ = signed_logarithm(match - last);
    *feature++ = signed_logarithm(past->least - last);
    *feature++ = signed_logarithm(past->greatest - last);
    *feature++ = signed_logarithm(last);
    *feature++ = (int16_t)logarithm(distance);
    *feature++ = (int16_t)(past->activity >> 2);
    *feature++ = (int16_t)(slot * (65536ul / METERPRESS_READINGS) >> 8);
    *feature++ = (int16_t)(16 * (coarseness < MOST_COUNTED ? coarseness : MOST_COUNTED));
    *feature++ = (int16_t)(16 * (past->count < MOST_COUNTED ? past->count : MOST_COUNTED));
    pad(features, FEATURES);
    meterpress_predictor(0, features, next->outputs);

    int32_t *centre = next->centres;
    for (size_t index = 0; index < sizeof centre_ages; index++) {
        *centre++ = aged(past, centre_ages[index]);
    }
    *centre++ = match;
    *centre++ = past->least;
    *centre = past->greatest;
}

static uint32_t power(int16_t eighths, int16_t highest) {
    const int capped = eighths < highest ? eighths : highest;
    return (uint32_t)(8 + (capped & 7)) << (capped >> 3);
}

/* One component's counts below a symbol, of WHOLE. */
static uint32_t share_below(int32_t apart, uint32_t sharpness) {
    const uint64_t far = (uint64_t)(uint32_t)size_of(2 * apart - 1) * sharpness;
    uint32_t tail = 0;
    if (far < FARTHEST) {
        const uint32_t fraction = (uint32_t)far % (1ul << HALVING_BITS) >> (HALVING_BITS - FRACTION_BITS);
        const uint32_t left = ((uint32_t)2 << FRACTION_BITS) - fraction;
        tail = (left * left + ((uint32_t)2 << 2 * FRACTION_BITS)) >> 16 >> (far >> HALVING_BITS);
    }
    return apart <= 0 ? tail : (uint32_t)WHOLE - tail;
}

/* Codes a symbol, and remembers it. Each symbol from `lowest` up has at least one count. */
static void put_symbol(coder *out, history *past, const mixture *next, int32_t lowest, int32_t symbol) {
    uint32_t below = (uint32_t)(symbol - lowest), count = 1, total = (uint32_t)(SYMBOLS - lowest);
    for (int index = 0; index < COMPONENTS; index++) {
        const uint32_t weight = power(next->outputs[2 * index], HIGHEST_WEIGHT) >> WEIGHT_SHIFT;
        const uint32_t sharpness = power(next->outputs[2 * index + 1], HIGHEST_SHARPNESS);
        const uint32_t cut = share_below(lowest - next->centres[index], sharpness);
        const uint32_t before = share_below(symbol - next->centres[index], sharpness);
        below += weight * (before - cut);
        count += weight * (share_below(symbol + 1 - next->centres[index], sharpness) - before);
        total += weight * ((uint32_t)WHOLE - cut);
    }
    put(out, below, count, total);
    past->symbols[past->count++ % RING] = (int16_t)symbol;
}

#endif
