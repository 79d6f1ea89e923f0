#include "stream.h"

#include "firmware/@name.h"

void meterpress_@name(hls::stream<input_word> &inputs, hls::stream<output_word> &outputs) {
#pragma HLS INTERFACE axis port=inputs
#pragma HLS INTERFACE axis port=outputs
#pragma HLS INTERFACE ap_ctrl_none port=return
    // No partition pragma: hls4ml's function reshapes this array into one word, and the two conflict.
    @input_type given[INPUTS];
    for (int index = 0; index < INPUTS; index++) {
#pragma HLS PIPELINE
        const input_word word = inputs.read();
        given[index].range() = word.data.range(@input_type::width - 1, 0);
    }

    @output_type values[OUTPUTS];
#pragma HLS ARRAY_PARTITION variable=values complete
#if CLASSIFIES
    @probability_type probabilities[OUTPUTS];
#pragma HLS ARRAY_PARTITION variable=probabilities complete
    @name(given, values, probabilities);
    int best = 0;
    for (int index = 1; index < OUTPUTS; index++) {
        best = values[index] > values[best] ? index : best;
    }
#else
    @name(given, values);
#endif

    for (int index = 0; index < OUTPUTS; index++) {
#pragma HLS PIPELINE
        output_word word;
        word.data = 0;
        word.data.range(@output_type::width - 1, 0) = values[index].range();
#if CLASSIFIES
        word.data.range(15, 8) = probabilities[index].range();
        word.data.range(23, 16) = best;
#endif
        word.keep = word.strb = -1;
        word.last = index == OUTPUTS - 1;
        outputs.write(word);
    }
}
