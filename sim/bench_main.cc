// Runs the bench under CXXRTL: bench STEPS EVENTS PATIENCE LIMIT [WAVEFORM]
// It stops after PATIENCE cycles in which nothing happened, or after LIMIT cycles in all.
#include <cstdint>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "design.cc"
#ifdef WAVEFORM
#include <cxxrtl/cxxrtl_vcd.h>
#endif

int main(int, char **argv) {
  std::ifstream steps(argv[1], std::ios::binary);
  const uint64_t patience = std::stoull(argv[3]), limit = std::stoull(argv[4]);
  const uint64_t no_step = uint64_t(7) << 33;
  auto top = std::make_unique<cxxrtl_design::p_bench>();
#ifdef WAVEFORM
  cxxrtl::debug_items items;
  top->debug_info(&items, nullptr, "");
  cxxrtl::vcd_writer vcd;
  vcd.add_without_memories(items);
  auto sample = [&](uint64_t time) { top->step(), vcd.sample(time); };
  const bool one_pass = false;
#else
  auto sample = [](uint64_t) {};
  // Where logic settles in one pass, one evaluation at a forced rising edge is a whole cycle: it
  // gives the outputs before the edge and the state after it.
  const bool one_pass = top->eval();
#endif

  auto next_step = [&] {
    uint64_t step;
    top->p_step.set<uint64_t>(steps.read(reinterpret_cast<char *>(&step), 8) ? step : no_step);
  };
  std::vector<uint32_t> events;
  uint64_t last_event = 0, last_action = 0;
  next_step();
  for (uint64_t cycle = 0; cycle < limit && cycle - last_action < patience; cycle++) {
    if (one_pass) {
      top->p_clk.set(true);
      top->prev_p_clk.set(false);
      top->eval();
    } else {
      top->p_clk.set(false);
      top->step();
      sample(2 * cycle);
    }
    const uint32_t happened = top->p_events.get<uint32_t>();
    const bool taken = top->p_taken.get<bool>();
    for (uint32_t channel = 0; happened >> channel; channel++)
      if (happened >> channel & 1) {
        events.push_back(channel);
        events.push_back(top->p_values.data[channel]);
        last_action = last_event = cycle;
      }
    if (one_pass) {
      top->commit();
    } else {
      top->p_clk.set(true);
      top->step();
      sample(2 * cycle + 1);
    }
    if (taken) {
      next_step();
      last_action = cycle;
    }
  }
  events.push_back(last_event);
  events.push_back(top->p_model__id.get<uint32_t>());
  std::ofstream(argv[2], std::ios::binary)
      .write(reinterpret_cast<const char *>(events.data()), 4 * events.size());
#ifdef WAVEFORM
  std::ofstream(argv[5]) << vcd.buffer;
#endif
}
