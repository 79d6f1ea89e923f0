// Runs the bench under CXXRTL or Verilator: main STEPS EVENTS PATIENCE LIMIT [WAVEFORM]
// It stops after PATIENCE cycles in which nothing happened, or after LIMIT cycles in all.
#include <cstdint>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

// A cycle is `settle`, after which the outputs are those before the clock's edge, and `tick`.
#ifdef VERILATED
#include "Vtop.h"
struct Bench {
  Vtop top;
  void offer(uint64_t step) { top.step = step; }
  void settle() { top.clk = 0, top.eval(); }
  void tick() { top.clk = 1, top.eval(); }
  bool taken() { return top.taken; }
  const void *events() { return &top.events; }
  size_t words() { return sizeof top.values / 4; }
  uint32_t value(int word) { return top.values[word]; }
};
#else
#include <cxxrtl/cxxrtl_vcd.h>
// The design finds this before CXXRTL's own memory, which queues even the writes that are disabled.
namespace cxxrtl_design {
template <size_t Width> struct memory : cxxrtl::memory<Width> {
  using cxxrtl::memory<Width>::memory;
  void update(size_t index, const cxxrtl::value<Width> &data, const cxxrtl::value<Width> &mask, int priority) {
    if (mask)
      cxxrtl::memory<Width>::update(index, data, mask, priority);
  }
};
// A commit with this observer only copies, and does not look for what changed.
struct Blind : cxxrtl::observer {};
template <size_t Bits> struct wire : cxxrtl::wire<Bits> {
  using cxxrtl::wire<Bits>::wire;
  using cxxrtl::wire<Bits>::commit;
  bool commit(Blind &) { return this->curr = this->next, false; }
};
} // namespace cxxrtl_design
#include "design.cc"
struct Bench {
  cxxrtl_design::p_bench top;
  void offer(uint64_t step) { top.p_step.set(step); }
  bool taken() { return top.p_taken.get<bool>(); }
  const void *events() { return top.p_events.data; }
  size_t words() { return top.p_values.chunks; }
  uint32_t value(int word) { return top.p_values.data[word]; }
  void drive(bool clk) { top.p_clk.set(clk), top.step(); }
#ifdef WAVEFORM
  cxxrtl::debug_items items;
  cxxrtl::vcd_writer vcd;
  uint64_t time = 0;
  Bench() { top.debug_info(&items, nullptr, ""), vcd.add_without_memories(items); }
  void settle() { drive(false), vcd.sample(time++); }
  void tick() { drive(true), top.step(), vcd.sample(time++); }
#else
  // Where logic settles in one pass, one evaluation at a forced rising edge is a whole cycle: it
  // gives the outputs before the edge and the state after it.
  const bool one_pass = top.eval();
  cxxrtl_design::Blind blind;
  void settle() {
    if (one_pass)
      top.p_clk.set(true), top.prev_p_clk.set(false), top.eval();
    else
      drive(false);
  }
  void tick() { one_pass ? void(top.commit(blind)) : drive(true); }
#endif
};
#endif

int main(int, char **argv) {
  std::ifstream steps(argv[1], std::ios::binary);
  const uint64_t patience = std::stoull(argv[3]), limit = std::stoull(argv[4]);
  const uint64_t no_step = uint64_t(7) << 33;
  auto bench = std::make_unique<Bench>();
  std::vector<uint32_t> events;
  uint64_t last_event = 0, last_action = 0;
  bool taken = true;
  for (uint64_t cycle = 0; cycle < limit && cycle - last_action < patience; cycle++) {
    if (uint64_t step; taken)
      bench->offer(steps.read(reinterpret_cast<char *>(&step), 8) ? step : no_step);
    bench->settle();
    if ((taken = bench->taken()))
      last_action = cycle;
    // The events' type depends on their number, but each type has the lowest byte first.
    const auto *happened = static_cast<const uint8_t *>(bench->events());
    for (uint32_t first = 0; first < bench->words(); first += 8)
      for (uint32_t word = first, bits = happened[first / 8]; bits; word++, bits >>= 1)
        if (bits & 1) {
          events.insert(events.end(), {word, bench->value(word)});
          last_action = last_event = cycle;
        }
    bench->tick();
  }
  events.insert(events.end(), {0, uint32_t(last_event)});
  std::ofstream(argv[2], std::ios::binary)
      .write(reinterpret_cast<const char *>(events.data()), 4 * events.size());
#ifdef WAVEFORM
  std::ofstream(argv[5]) << bench->vcd.buffer;
#endif
}
