// The AXI design under CXXRTL, with a memory behind its master and its registers on standard input
// and output. The arguments are the file that is the memory, its address and its size. A request is
// three 32-bit words: its kind, an offset and a value. A read is answered by its value and the
// cycles since the last one.
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>

#include "design.cc"

enum Request { READ, WRITE, SET_LATENCY, SET_FROZEN };

static auto top = std::make_unique<cxxrtl_design::p_meterpress__axi>();
static uint64_t now;

// As the Zynq's port does, it takes 8 bursts each way. It answers each one `latency` cycles after
// its request or its last beat, and an access outside the file with DECERR.
static struct Memory {
  struct Burst {
    uint32_t address;
    int beats;
    uint64_t due;
    bool failed;
  };
  uint64_t *words;
  uint32_t base, size, latency = 0;
  bool frozen = false;
  std::deque<Burst> reads, writes, responses;

  uint64_t *word(uint32_t address) {
    return address - base < size ? words + (address - base) / 8 : nullptr;
  }

  bool answers(const std::deque<Burst> &bursts) {
    return !frozen && !bursts.empty() && bursts.front().due <= now;
  }

  void drive() {
    top->p_memory__arready.set(!frozen && reads.size() < 8);
    top->p_memory__awready.set(!frozen && writes.size() + responses.size() < 8);
    top->p_memory__wready.set(!frozen && !writes.empty());
    top->p_memory__rvalid.set(answers(reads));
    top->p_memory__bvalid.set(answers(responses));
    if (!reads.empty()) {
      const uint64_t *source = word(reads.front().address);
      top->p_memory__rdata.set(source ? *source : uint64_t{0});
      top->p_memory__rresp.set(source ? 0u : 3u);
      top->p_memory__rlast.set(reads.front().beats == 1);
    }
    top->p_memory__bresp.set(!responses.empty() && responses.front().failed ? 3u : 0u);
  }

  // The master's outputs depend on no input, so they are settled before `drive` takes effect.
  void transfer() {
    if (top->p_memory__rvalid.get<bool>() && top->p_memory__rready.get<bool>()) {
      reads.front().address += 8;
      if (!--reads.front().beats)
        reads.pop_front();
    }
    if (top->p_memory__bvalid.get<bool>() && top->p_memory__bready.get<bool>())
      responses.pop_front();
    if (top->p_memory__wvalid.get<bool>() && top->p_memory__wready.get<bool>()) {
      Burst &burst = writes.front();
      if (uint64_t *target = word(burst.address))
        *target = top->p_memory__wdata.get<uint64_t>();
      else
        burst.failed = true;
      burst.address += 8;
      burst.due = now + latency;
      if (!--burst.beats) {
        responses.push_back(burst);
        writes.pop_front();
      }
    }
    if (top->p_memory__arvalid.get<bool>() && top->p_memory__arready.get<bool>())
      reads.push_back(requested(top->p_memory__araddr, top->p_memory__arlen));
    if (top->p_memory__awvalid.get<bool>() && top->p_memory__awready.get<bool>())
      writes.push_back(requested(top->p_memory__awaddr, top->p_memory__awlen));
  }

  template <class Address, class Length> Burst requested(Address &address, Length &length) {
    const int beats = length.template get<uint32_t>() + 1;
    return {address.template get<uint32_t>(), beats, now + latency, false};
  }
} ddr;

static void cycle() {
  ddr.drive();
  ddr.transfer();
  now++;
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

int main(int, char **arguments) {
  ddr.base = std::atol(arguments[2]);
  ddr.size = std::atol(arguments[3]);
  const int file = open(arguments[1], O_RDWR);
  ddr.words = (uint64_t *)mmap(nullptr, ddr.size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  top->p_axi__awsize.set(2u);
  top->p_axi__arsize.set(2u);
  top->p_axi__wstrb.set(15u);
  top->p_axi__wlast.set(true);
  uint32_t request[3];
  uint64_t last_read = 0;
  while (std::fread(request, 4, 3, stdin) == 3) {
    if (request[0] == SET_LATENCY) {
      ddr.latency = request[2];
    } else if (request[0] == SET_FROZEN) {
      ddr.frozen = request[2];
    } else if (request[0] == WRITE) {
      top->p_axi__awaddr.set(request[1]);
      top->p_axi__wdata.set(request[2]);
      handshake(top->p_axi__awvalid, top->p_axi__awready);
      handshake(top->p_axi__wvalid, top->p_axi__wready);
      handshake(top->p_axi__bready, top->p_axi__bvalid);
    } else {
      top->p_axi__araddr.set(request[1]);
      handshake(top->p_axi__arvalid, top->p_axi__arready);
      const uint32_t value = handshake(top->p_axi__rready, top->p_axi__rvalid);
      const uint32_t answer[2] = {value, uint32_t(now - last_read)};
      last_read = now;
      std::fwrite(answer, 4, 2, stdout);
      std::fflush(stdout);
      // The core runs on while a processor deals with what it read.
      for (int idle = 0; idle < 50; idle++)
        cycle();
    }
  }
}
