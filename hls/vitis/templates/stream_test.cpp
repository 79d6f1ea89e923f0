// Runs tb_data/inputs.txt through the top level, and writes each word and its TLAST to
// results.txt. It fails unless they are exactly those of tb_data/expected.txt. Without Vitis:
//
//   c++ -O1 -Iwithout_vitis -Ifirmware/ap_types *.cpp firmware/@name.cpp -o test && ./test
#include <fstream>
#include <iostream>

#include "stream.h"

int main() {
    std::ifstream given("tb_data/inputs.txt"), expected("tb_data/expected.txt");
    std::ofstream results("results.txt");
    hls::stream<input_word> inputs;
    hls::stream<output_word> outputs;
    long frames = 0, wrong = 0, value;
    for (int index = 0; given >> value; index = (index + 1) % INPUTS) {
        input_word word;
        word.data = value;
        word.keep = word.strb = -1;
        word.last = index == INPUTS - 1;
        inputs.write(word);
        if (index < INPUTS - 1) {
            continue;
        }
        meterpress_@name(inputs, outputs);
        for (int position = 0; !outputs.empty(); position++) {
            const output_word got = outputs.read();
            results << got.data.to_uint() << ' ' << got.last.to_uint() << '\n';
            const bool equal = expected >> value && got.data == value;
            if (!(equal && got.last == (position == OUTPUTS - 1)) && !wrong++) {
                std::cout << "Frame " << frames << " differs at word " << position << ".\n";
            }
        }
        frames++;
    }
    const bool passed = frames > 0 && wrong == 0 && inputs.empty() && !(expected >> value);
    std::cout << (passed ? "PASSED: " : "FAILED: ") << frames << " frames, " << wrong << " wrong words\n";
    return passed ? 0 : 1;
}
