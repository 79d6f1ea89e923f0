// Streams bytes through a network's top level under Verilator: main INPUTS OUTPUTS SEED PATIENCE
// Each word out is the cycle, then the label, last and data; a seed other than 0 stalls both ports.
#include <cstdint>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "Vtop.h"

int main(int, char **argv) {
  std::ifstream given(argv[1], std::ios::binary);
  const std::vector<char> inputs(std::istreambuf_iterator<char>(given), {});
  std::ofstream outputs(argv[2], std::ios::binary);
  const uint64_t seed = std::stoull(argv[3]), patience = std::stoull(argv[4]);
  std::minstd_rand random(seed);
  Vtop top;
  auto tick = [&] { top.clk = 1, top.eval(), top.clk = 0; };
  top.rst = 1, top.clk = 0, top.inputs_valid = 0;
  for (int cycle = 0; cycle < 16; cycle++)
    top.eval(), tick();
  top.rst = 0;
  // Only inputs renew the patience, so a design that never stops giving outputs still ends.
  for (uint64_t cycle = 0, sent = 0, last_sent = 0; cycle - last_sent < patience; cycle++) {
    if (!top.inputs_valid && sent < inputs.size() && (!seed || random() % 4))
      top.inputs_valid = 1, top.inputs_data = inputs[sent];
    top.outputs_ready = !seed || random() % 4;
    top.eval();
    const bool taken = top.inputs_valid && top.inputs_ready;
    if (top.outputs_valid && top.outputs_ready) {
      const uint64_t word = cycle << 24 | top.outputs_label << 16 | top.outputs_last << 8 | top.outputs_data;
      outputs.write(reinterpret_cast<const char *>(&word), sizeof word);
    }
    tick();
    if (taken)
      top.inputs_valid = 0, sent++, last_sent = cycle;
  }
}
