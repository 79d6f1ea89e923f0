/* A blob's parts, and its predictor on one run. Not for use by firmware. */
#ifndef METERPRESS_PACKET_MODEL_H
#define METERPRESS_PACKET_MODEL_H

#include "meterpress_packet_format.h"

#define meterpress_start_predicting METERPRESS_SIZED(meterpress_start_predicting)
#define meterpress_predict_next METERPRESS_SIZED(meterpress_predict_next)
#define meterpress_frequencies METERPRESS_SIZED(meterpress_frequencies)

/* Where each number of a blob's opening lies. The grid is the interval, the resolution and the unit. */
enum {
    AT_SIZE = 4, AT_GRID = 8, AT_PERIOD = 28, AT_DEPTH = 30, AT_BOUND = 32, AT_STEPS = 36, AT_FEATURES = 38,
    AT_CENTRES = 40, AT_CANDIDATES = 41, AT_LAYERS = 42, AT_PROGRAM = 43
};
enum { STEP_BYTES = 5, INDEX_BYTES = 2, CANDIDATE_BYTES = 3, LAYER_BYTES = 4, BIAS_BYTES = 4, CRC_BYTES = 4 };
enum {
$operations
};

#define DAYS $days
#define COMPARED $compared
#define MOST_MATCHES $most_matches
#define MOST_CENTRES $most_centres

/* The row holds a run's symbols, the latest first, and then those of its context. It needs so many
 * places, and the run starts at the place `readings`. */
#define ROW_PLACES(readings, context) ((readings) + 1 + (context) + COMPARED)

/* What the candidates give. */
typedef struct {
    uint32_t least, greatest;
    uint32_t matches[MOST_MATCHES]; /* nearest first; each has its distance above its symbol */
} findings;

typedef struct {
    const meterpress_model *model;
    uint16_t *now;   /* now[a] is the symbol a slots ago */
    uint16_t oldest; /* the greatest age in the row; COMPARED unknown places follow it */
    uint16_t last, lowest, phase;
    uint16_t predicted; /* how many readings so far */
    uint8_t octave;     /* the place of that number's top bit */
    uint8_t candidates; /* all later ones stay older than the row during this run */
    uint8_t fresh, coarseness, reach, heaviest;
    union {
        findings found;
        /* As `frequencies_in` takes it. The last layer has two neurons a centre. */
        uint16_t mixture[METERPRESS_WIDTH < 2 * MOST_CENTRES ? 2 * METERPRESS_WIDTH : 4 * MOST_CENTRES];
    } next;
    uint16_t values[METERPRESS_VALUES]; /* of each step, and then the state of each average */
} predictor;

/* For a run from the slot `start`. Set `model`, `now` and `oldest` first: now[1] to now[oldest] are the
 * context, with any unknown symbols and then known ones. */
void meterpress_start_predicting(predictor *run, const lattice *points, uint32_t start, unsigned length);

/* Finds the next symbol's distribution. Call it once a reading, since it moves the averages on. */
void meterpress_predict_next(predictor *run);

/* Of a symbol as the row holds it, from `lowest` up. */
void meterpress_frequencies(const predictor *run, uint32_t held, frequencies *found);

/* Moves past the reading that was predicted. */
INLINED void move_on(predictor *run, uint16_t held) {
    run->last = *run->now-- = held;
    run->oldest++;
    if (run->fresh < MOST_COUNTED) {
        run->fresh++;
    }
    if (++run->phase == run->model->period) {
        run->phase = 0;
    }
}

#endif
