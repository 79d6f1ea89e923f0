// The AXI design under CXXRTL, as a register file on standard input and output. A request is three
// 32-bit words (is it a write, offset, value); a read is answered by its value and the cycles
// since the last one.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "design.cc"

static auto top = std::make_unique<cxxrtl_design::p_meterpress__axi>();

static uint32_t cycles;

static void cycle() {
  cycles++;
  top->p_clk.set(true);
  top->step();
  top->p_clk.set(false);
  top->step();
}

// Hold our side of a handshake until the slave's side is high. A hung bus ends the program.
template <class Ours, class Theirs> static uint32_t handshake(Ours &ours, Theirs &theirs) {
  ours.set(true);
  top->step();
  for (int waited = 0; !theirs.template get<bool>(); waited++, cycle())
    if (waited > 100)
      std::exit(1);
  const uint32_t data = top->p_axi__rdata.get<uint32_t>();
  cycle();
  ours.set(false);
  return data;
}

int main() {
  top->p_axi__awsize.set(2u);
  top->p_axi__arsize.set(2u);
  top->p_axi__wstrb.set(15u);
  top->p_axi__wlast.set(true);
  uint32_t request[3];
  while (std::fread(request, 4, 3, stdin) == 3) {
    if (request[0]) {
      top->p_axi__awaddr.set(request[1]);
      top->p_axi__wdata.set(request[2]);
      handshake(top->p_axi__awvalid, top->p_axi__awready);
      handshake(top->p_axi__wvalid, top->p_axi__wready);
      handshake(top->p_axi__bready, top->p_axi__bvalid);
    } else {
      top->p_axi__araddr.set(request[1]);
      handshake(top->p_axi__arvalid, top->p_axi__arready);
      const uint32_t answer[2] = {handshake(top->p_axi__rready, top->p_axi__rvalid), cycles};
      cycles = 0;
      std::fwrite(answer, 4, 2, stdout);
      std::fflush(stdout);
      // The core runs on while a processor deals with what it read.
      for (int idle = 0; idle < 50; idle++)
        cycle();
    }
  }
}
