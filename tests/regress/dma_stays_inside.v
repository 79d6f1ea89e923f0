// `ok` stays high while the DMA writes only inside the range that it was given, by AXI's rules, and
// has no write unfinished when `busy` is low. Its registers, the core and the memory may do anything,
// except that the memory answers only a write that it has received.
module dma_stays_inside (
  input clk, stop, loaded, words_ready, replies_valid, replies_last,
  input [5:0] write, input [31:0] value,
  input awready, wready, may_respond, input [1:0] bresp,
  output ok
);
  // Addresses and whole bursts of data that have no response yet.
  reg [4:0] addresses = 0, bursts = 0;
  reg [3:0] beat = 0;
  wire bvalid = may_respond && addresses != 0 && bursts != 0;

  wire busy, awvalid, wvalid, wlast, bready;
  wire [31:0] awaddr;
  wire [3:0] awlen;
  wire [2:0] awsize;
  dma dma (
    .clk(clk), .stop(stop), .loaded(loaded), .busy(busy), .value(value),
    .write_SOURCE(write[0]), .write_SOURCE_END(write[1]), .write_TARGET(write[2]),
    .write_TARGET_END(write[3]), .write_RUN_MODE(write[4]), .write_START(write[5]),
    .words_ready(words_ready), .replies_valid(replies_valid), .replies_last(replies_last),
    .memory_awaddr(awaddr), .memory_awlen(awlen), .memory_awsize(awsize),
    .memory_awvalid(awvalid), .memory_awready(awready),
    .memory_wlast(wlast), .memory_wvalid(wvalid), .memory_wready(wready),
    .memory_bresp(bresp), .memory_bvalid(bvalid), .memory_bready(bready)
  );

  // The block that the next burst must write, and the one at which the range ends.
  reg [24:0] next = 0, limit = 0;
  reg [1:0] stalled = 0;
  always @(posedge clk) begin
    if (awvalid && awready) next <= next + 1;
    if (!busy && write[2]) next <= value[31:7];
    if (!busy && write[3]) limit <= value[31:7];
    addresses <= addresses + (awvalid && awready) - bvalid;
    bursts <= bursts + (wvalid && wready && wlast) - bvalid;
    beat <= beat + (wvalid && wready);
    stalled <= {awvalid && !awready, wvalid && !wready};
  end

  wire inside_range = awaddr == {next, 7'd0} && (!awvalid || next < limit);
  wire by_the_rules = awlen == 15 && awsize == 3 && bready && (stalled & ~{awvalid, wvalid}) == 0
      && wlast == (beat == 15) && (wvalid || beat == 0);
  wire still = !awvalid && !wvalid && addresses == 0 && bursts == 0;

  // Induction needs to know how the DMA's own registers relate to these.
  (* hierconn *) wire [24:0] \dma.body.writer.bursts.end ;
  (* hierconn *) wire [4:0] \dma.body.writer.bursts.unfinished ;
  (* hierconn *) wire [3:0] \dma.body.writer.sent ;
  (* hierconn *) wire [2:0] \dma.body.fsm_state ;
  (* hierconn *) wire \dma.body.running , \dma.body.resting ;
  localparam IDLE = 0, RUN = 3, FINISH_BURSTS = 4, REST = 5;
  wire [2:0] state = \dma.body.fsm_state ;
  wire [5:0] unfinished = \dma.body.writer.bursts.unfinished ;
  wire active = state == RUN || state == FINISH_BURSTS;
  wire consistent = \dma.body.writer.bursts.end == limit && \dma.body.writer.sent == beat
      && unfinished <= 16 && unfinished == addresses + awvalid && unfinished == bursts + wvalid
      && state <= REST && busy == (state != IDLE) && \dma.body.resting == !active
      && (!\dma.body.running || state == RUN) && (active || still);

  assign ok = inside_range && by_the_rules && (busy || still) && consistent;
endmodule
