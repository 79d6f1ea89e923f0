/* The bench's channels and, natively, the probe that the generated C calls. */
#ifndef C_PROBE_H
#define C_PROBE_H

#include <stdint.h>

enum { INPUT, SUM, OUTPUT, FRAME, RESULT };

#if __STDC_HOSTED__
void emit(int32_t channel, int32_t value);
#define PROBE emit
#endif

#endif
