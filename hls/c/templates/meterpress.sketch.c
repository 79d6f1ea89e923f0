
/* A window to its sketch and class: the normaliser, the gate, the packer and the softmax. */
#undef meterpress_sketch

/* The range is scaled to SCALED_BITS by a shift, then to a byte by a gain in eighths. */
#define SCALED_BITS $top_bits
#define GAIN_SHIFT $gain_shift
#define LEAST_GAIN $least_gain
#define GREATEST_GAIN $greatest_gain

typedef struct {
    int64_t total;
    int total_bits; /* in two's complement */
    int exponent;   /* the bit length of the range */
    uint32_t gain;
    int negative, gaps, section;
} header;

/* Writes bits, highest first. */
typedef struct {
    uint8_t *next;
    uint32_t pending;
    int pending_bits, bits_left;
} writer;

static int bit_length(uint64_t value) {
    int bits = 0;
    for (; value; value >>= 1) {
        bits++;
    }
    return bits;
}

/* The section: how many thresholds the sum of the shape's squared steps reaches. */
static int gate(const int16_t *shape) {
    int section = 0;
#if SECTIONS > 1
    uint32_t roughness = 0;
    for (size_t slot = 1; slot < METERPRESS_READINGS; slot++) {
        const int32_t step = shape[slot] - shape[slot - 1];
        roughness += (uint32_t)(step * step);
    }
    while (section < SECTIONS - 1 && roughness >= meterpress_thresholds[section]) {
        section++;
    }
#else
    (void)shape;
#endif
    return section;
}

/* Fills `head` and the encoder's inputs. Returns 0 if no reading is present. */
static int normalise(const meterpress_window *window, header *head, int16_t *inputs) {
    int32_t low = INT32_MAX, high = INT32_MIN;
    int64_t total = 0;
    head->gaps = 0;
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++) {
        if (IS_MISSING(window, slot)) {
            head->gaps = 1;
        } else {
            const int32_t count = window->counts[slot];
            low = count < low ? count : low;
            high = count > high ? count : high;
            total += count;
        }
    }
    if (low > high) {
        return 0;
    }
    const uint32_t range = (uint32_t)high - (uint32_t)low;
    head->total = total;
    head->total_bits = bit_length((uint64_t)(total < 0 ? ~total : total)) + 1;
    head->exponent = bit_length(range);
    head->negative = low < 0;

    const int up = head->exponent ? 32 - head->exponent : 0;
    uint32_t gain = GREATEST_GAIN, shape = 0;
    while ((range << up >> (32 - SCALED_BITS)) * gain >> GAIN_SHIFT > UINT8_MAX) {
        gain--;
    }
    head->gain = gain;
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++) {
        if (!IS_MISSING(window, slot)) {
            const uint32_t above = (uint32_t)window->counts[slot] - (uint32_t)low;
            shape = (above << up >> (32 - SCALED_BITS)) * gain >> GAIN_SHIFT;
        }
        inputs[slot] = (int16_t)shape;
    }
    head->section = gate(inputs);
    for (size_t slot = 0; slot < METERPRESS_READINGS; slot++) {
        inputs[slot] = meterpress_curves[256 * head->section + inputs[slot]];
        PROBE(INPUT, inputs[slot]);
    }
    return 1;
}

/* The low `bits` bits of `value`; at most 8. */
static void write_bits(writer *out, uint32_t value, int bits) {
    out->pending = out->pending << bits | (value & ((1u << bits) - 1));
    out->pending_bits += bits;
    out->bits_left -= bits;
    if (out->pending_bits >= 8) {
        out->pending_bits -= 8;
        *out->next++ = (uint8_t)(out->pending >> out->pending_bits);
    }
}

/* A shift of 64 bits by a variable would call a library on a Cortex-M0+. */
static void write_number(writer *out, uint64_t value, int bits) {
    while (bits) {
        const int step = ((bits - 1) & 7) + 1;
        bits -= step;
        const uint32_t word = bits < 32 ? (uint32_t)value : bits < 64 ? (uint32_t)(value >> 32) : 0;
        write_bits(out, word >> (bits & 31), step);
    }
}

static void write_header(writer *out, const header *head) {
    const int form = head->exponent - FIRST_EXPONENT, short_total = head->exponent + TOTAL_EXTRA;
    const int is_short =
        form >= 0 && form < LONG_FORM && !head->negative && head->total_bits - 1 <= short_total;
    write_bits(out, (uint32_t)head->gaps, KIND_BITS);
    write_bits(out, TAG, TAG_BITS);
    write_bits(out, (uint32_t)head->section, SECTION_BITS);
    write_bits(out, is_short ? (uint32_t)form : LONG_FORM, FORM_BITS);
    write_bits(out, head->gain - LEAST_GAIN, GAIN_BITS);
    if (!is_short) {
        write_bits(out, (uint32_t)head->negative, 1);
        write_bits(out, (uint32_t)head->exponent, MAGNITUDE_BITS);
        write_bits(out, (uint32_t)head->total_bits, MAGNITUDE_BITS);
    }
    write_number(out, (uint64_t)head->total, is_short ? short_total : head->total_bits);
}

/* Writes as many latents as fit, and leaves each as the host will see it. */
static void write_latents(writer *out, int section, int16_t *latents) {
    uint32_t group = 0;
    int group_bits = 0, sending = 1;
    for (int index = 0; index < LATENTS; index++) {
        const meterpress_latent *latent = &meterpress_latents[section * LATENTS + index];
        if (latent->opens_group) {
            write_bits(out, group, group_bits);
            group = 0;
            group_bits = 0;
        }
        sending = sending && latent->group_bits <= out->bits_left;
        if (sending) {
            const int level = latents[index] - LOWEST_LATENT;
            latents[index] = (int16_t)(level < latent->top ? level : latent->top);
            group = group * latent->top + group + (uint16_t)latents[index];
            group_bits = latent->group_bits;
        } else {
            latents[index] = latent->fill;
        }
    }
    write_bits(out, group, group_bits);
}

#if METERPRESS_CLASSES
static uint32_t exponential(int32_t distance) {
    return meterpress_exp[distance < FARTHEST_LOGIT ? distance : FARTHEST_LOGIT];
}

static void classify(const int16_t *features, meterpress_class *result) {
    int16_t logits[METERPRESS_CLASSES];
    meterpress_classifier(0, features, logits);
    int best = 0;
    for (int index = 1; index < METERPRESS_CLASSES; index++) {
        best = logits[index] > logits[best] ? index : best;
    }
    uint32_t sum = 0;
    for (int index = 0; index < METERPRESS_CLASSES; index++) {
        sum += exponential(logits[best] - logits[index]);
    }
    for (int index = 0; index < METERPRESS_CLASSES; index++) {
        const uint32_t product =
            exponential(logits[best] - logits[index]) * meterpress_inverse[sum >> SUM_DROP];
        const int32_t probability = ROUND((int32_t)product, PROBABILITY_SHIFT);
        result->probabilities[index] = (uint8_t)(probability < UINT8_MAX ? probability : UINT8_MAX);
    }
    result->label = (uint8_t)best;
}
#endif

size_t meterpress_sketch(const meterpress_window *window, uint8_t frame[METERPRESS_FRAME_BYTES],
                         meterpress_class *result) {
    ALIGNED int16_t inputs[PADDED(METERPRESS_READINGS)];
    /* The classifier's inputs: the exponent, the total's width, and the latents. */
    ALIGNED int16_t features[PADDED(2 + LATENTS)];
    header head;
    meterpress_same_model();
    if (!normalise(window, &head, inputs)) {
        return 0;
    }
    pad(inputs, METERPRESS_READINGS);
    meterpress_encoder(head.section, inputs, features + 2);

    writer out = {frame, 0, 0, 8 * METERPRESS_SKETCH_BYTES};
    write_header(&out, &head);
    write_latents(&out, head.section, features + 2);
    write_number(&out, 0, out.bits_left);
    for (size_t byte = 0; head.gaps && byte < METERPRESS_MASK_BYTES; byte++) {
        *out.next++ = window->missing[byte];
    }
#if METERPRESS_CLASSES
    if (result) {
        features[0] = (int16_t)head.exponent;
        features[1] = (int16_t)head.total_bits;
        pad(features, 2 + LATENTS);
        classify(features, result);
    }
#else
    (void)result;
#endif
    return (size_t)(out.next - frame);
}
