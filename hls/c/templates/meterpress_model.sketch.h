
#define FIRST_EXPONENT $first_exponent
#define TOTAL_EXTRA $total_extra
#define LATENTS $latents
#define LOWEST_LATENT ($lowest_latent)
#define SECTIONS $sections

/* The widths of the frame's fields, in bits. */
#define KIND_BITS $kind_bits
#define SECTION_BITS $section_bits
#define FORM_BITS $form_bits
#define GAIN_BITS $gain_bits
#define MAGNITUDE_BITS $magnitude_bits
#define LONG_FORM $long_form

typedef struct {
    uint8_t top;  /* its highest level */
    uint8_t fill; /* stands in for it where the frame has no room */
    uint8_t opens_group;
    uint8_t group_bits; /* of its group, up to and with this latent */
} meterpress_latent;

extern const uint8_t meterpress_curves[SECTIONS * 256];
extern const meterpress_latent meterpress_latents[SECTIONS * LATENTS];
#if SECTIONS > 1
extern const uint32_t meterpress_thresholds[SECTIONS - 1];
#endif
void meterpress_encoder(int section, const int16_t *inputs, int16_t *outputs);

#if METERPRESS_CLASSES
#define FARTHEST_LOGIT $farthest_logit
#define SUM_DROP $sum_drop
#define PROBABILITY_SHIFT $probability_shift
extern const uint16_t meterpress_exp[];
extern const uint16_t meterpress_inverse[];
void meterpress_classifier(int section, const int16_t *inputs, int16_t *outputs);
#endif
