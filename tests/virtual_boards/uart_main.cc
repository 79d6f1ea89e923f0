// A design with the pins clk, rx and tx, as a serial port on standard input and output:
// main CYCLES_A_BIT. A request is three 32-bit words (bytes to send, bytes wanted, cycles to wait
// for them) and the bytes; the answer is a 32-bit count and that many bytes.
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#ifdef VERILATED
#include "Vtop.h"
static bool cycle(bool rx) {
  static auto top = std::make_unique<Vtop>();
  top->rx = rx;
  top->clk = 0;
  top->eval();
  top->clk = 1;
  top->eval();
  return top->tx;
}
#else
#include "design.cc"
static bool cycle(bool rx) {
  static auto top = std::make_unique<cxxrtl_design::p_meterpress__top>();
  top->p_rx.set(rx);
  top->p_clk.set(false);
  top->step();
  top->p_clk.set(true);
  top->step();
  return top->p_tx.get<bool>();
}
#endif

int main(int, char **argv) {
  const double bit_time = std::stod(argv[1]);
  std::vector<uint8_t> received;
  int since_start = -1, bits = 0, word = 0;
  auto advance = [&](bool rx) {
    const bool tx = cycle(rx);
    if (since_start < 0 && tx)
      return;
    if (++since_start < (bits + 0.5) * bit_time)
      return;
    word |= tx << bits++;
    if (bits == 10 || (word & 1)) {
      if (word >> 9)
        received.push_back(word >> 1);
      since_start = -1, bits = word = 0;
    }
  };

  for (int idle = 0; idle < 100; idle++)
    cycle(true);
  uint32_t request[3];
  while (std::fread(request, 4, 3, stdin) == 3) {
    double due = 0;
    for (uint32_t sent = 0; sent < request[0]; sent++) {
      const int line = 0x200 | std::getchar() << 1;
      for (int bit = 0; bit < 10; bit++)
        for (due += bit_time; due > 0; due--)
          advance(line >> bit & 1);
    }
    for (uint32_t waited = 0; waited < request[2] && received.size() < request[1]; waited++)
      advance(true);
    const uint32_t count = received.size();
    std::fwrite(&count, 4, 1, stdout);
    std::fwrite(received.data(), 1, count, stdout);
    std::fflush(stdout);
    received.clear();
  }
}
