
#define METERPRESS_SKETCH_BYTES $size
/* A window with gaps sends their mask after its sketch. */
#define METERPRESS_FRAME_BYTES (METERPRESS_SKETCH_BYTES + METERPRESS_MASK_BYTES)
#define METERPRESS_CLASSES $classes

typedef struct meterpress_class meterpress_class;

#if METERPRESS_CLASSES
struct meterpress_class {
    /* The winner, as an index into meterpress_class_names. */
    uint8_t label;
    /* In 256ths; 255 stands for anything above. */
    uint8_t probabilities[METERPRESS_CLASSES];
};

/* In UTF-8. */
extern const char *const meterpress_class_names[METERPRESS_CLASSES];
#endif

/* Writes the window's frame and returns its size. A window with no readings has no frame: the
 * size is then 0, and nothing is written. Pass NULL as `result` to skip the classifier, and if
 * the model has none. */
size_t meterpress_sketch(const meterpress_window *window, uint8_t frame[METERPRESS_FRAME_BYTES],
                         meterpress_class *result);
#define meterpress_sketch(window, ...) meterpress_sketch((meterpress_same_model(), (window)), __VA_ARGS__)
