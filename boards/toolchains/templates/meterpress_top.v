// The top level for the PYNQ-Z1 and Z2: the Zynq's processor, its fabric clock 0, its first
// general-purpose AXI port and its first high-performance one, joined to the core. The DDR and MIO
// pins belong to the processor, and need no connection here.
module meterpress_top (output [1:0] leds);
  wire [3:0] fclk, fclk_reset_n;
  wire clk;
  BUFG clock_buffer (.I(fclk[0]), .O(clk));

  (* ASYNC_REG = "TRUE" *) reg [1:0] resetting = 2'b11;
  always @(posedge clk) resetting <= {resetting[0], ~fclk_reset_n[0]};

  wire [11:0] awid, bid, arid, rid;
  wire [31:0] awaddr, wdata, araddr, rdata;
  wire [3:0] awlen, wstrb, arlen;
  wire [1:0] awsize, awburst, bresp, arsize, arburst, rresp;
  wire awvalid, awready, wlast, wvalid, wready, bvalid, bready;
  wire arvalid, arready, rlast, rvalid, rready;

  wire [5:0] hp_awid, hp_wid, hp_bid, hp_arid, hp_rid;
  wire [31:0] hp_awaddr, hp_araddr;
  wire [63:0] hp_wdata, hp_rdata;
  wire [7:0] hp_wstrb;
  wire [3:0] hp_awlen, hp_arlen;
  wire [2:0] hp_awsize, hp_arsize;
  wire [1:0] hp_awburst, hp_bresp, hp_arburst, hp_rresp;
  wire hp_awvalid, hp_awready, hp_wlast, hp_wvalid, hp_wready, hp_bvalid, hp_bready;
  wire hp_arvalid, hp_arready, hp_rlast, hp_rvalid, hp_rready;

  (* keep, DONT_TOUCH = "TRUE" *)
  PS7 ps7 (
    .FCLKCLK(fclk), .FCLKRESETN(fclk_reset_n), .MAXIGP0ACLK(clk),
    .MAXIGP0AWID(awid), .MAXIGP0AWADDR(awaddr), .MAXIGP0AWLEN(awlen), .MAXIGP0AWSIZE(awsize),
    .MAXIGP0AWBURST(awburst), .MAXIGP0AWVALID(awvalid), .MAXIGP0AWREADY(awready),
    .MAXIGP0WDATA(wdata), .MAXIGP0WSTRB(wstrb), .MAXIGP0WLAST(wlast),
    .MAXIGP0WVALID(wvalid), .MAXIGP0WREADY(wready),
    .MAXIGP0BID(bid), .MAXIGP0BRESP(bresp), .MAXIGP0BVALID(bvalid), .MAXIGP0BREADY(bready),
    .MAXIGP0ARID(arid), .MAXIGP0ARADDR(araddr), .MAXIGP0ARLEN(arlen), .MAXIGP0ARSIZE(arsize),
    .MAXIGP0ARBURST(arburst), .MAXIGP0ARVALID(arvalid), .MAXIGP0ARREADY(arready),
    .MAXIGP0RID(rid), .MAXIGP0RDATA(rdata), .MAXIGP0RRESP(rresp), .MAXIGP0RLAST(rlast),
    .MAXIGP0RVALID(rvalid), .MAXIGP0RREADY(rready),

    .SAXIHP0ACLK(clk),
    .SAXIHP0AWID(hp_awid), .SAXIHP0AWADDR(hp_awaddr), .SAXIHP0AWLEN(hp_awlen),
    .SAXIHP0AWSIZE(hp_awsize[1:0]), .SAXIHP0AWBURST(hp_awburst), .SAXIHP0AWVALID(hp_awvalid),
    .SAXIHP0AWREADY(hp_awready),
    .SAXIHP0WID(hp_wid), .SAXIHP0WDATA(hp_wdata), .SAXIHP0WSTRB(hp_wstrb), .SAXIHP0WLAST(hp_wlast),
    .SAXIHP0WVALID(hp_wvalid), .SAXIHP0WREADY(hp_wready),
    .SAXIHP0BID(hp_bid), .SAXIHP0BRESP(hp_bresp), .SAXIHP0BVALID(hp_bvalid),
    .SAXIHP0BREADY(hp_bready),
    .SAXIHP0ARID(hp_arid), .SAXIHP0ARADDR(hp_araddr), .SAXIHP0ARLEN(hp_arlen),
    .SAXIHP0ARSIZE(hp_arsize[1:0]), .SAXIHP0ARBURST(hp_arburst), .SAXIHP0ARVALID(hp_arvalid),
    .SAXIHP0ARREADY(hp_arready),
    .SAXIHP0RID(hp_rid), .SAXIHP0RDATA(hp_rdata), .SAXIHP0RRESP(hp_rresp), .SAXIHP0RLAST(hp_rlast),
    .SAXIHP0RVALID(hp_rvalid), .SAXIHP0RREADY(hp_rready),
    // No write is bufferable, so its response means that it has reached the memory.
    .SAXIHP0AWCACHE(4'd0), .SAXIHP0AWPROT(3'd0), .SAXIHP0AWLOCK(2'd0), .SAXIHP0AWQOS(4'd0),
    .SAXIHP0ARCACHE(4'd0), .SAXIHP0ARPROT(3'd0), .SAXIHP0ARLOCK(2'd0), .SAXIHP0ARQOS(4'd0),
    .SAXIHP0WRISSUECAP1EN(1'd0), .SAXIHP0RDISSUECAP1EN(1'd0)
  );

  meterpress_axi bridge (
    .clk(clk), .rst(resetting[1]), .leds(leds),
    .axi_awid(awid), .axi_awaddr(awaddr), .axi_awlen(awlen), .axi_awsize({1'b0, awsize}),
    .axi_awburst(awburst), .axi_awvalid(awvalid), .axi_awready(awready),
    .axi_wdata(wdata), .axi_wstrb(wstrb), .axi_wlast(wlast),
    .axi_wvalid(wvalid), .axi_wready(wready),
    .axi_bid(bid), .axi_bresp(bresp), .axi_bvalid(bvalid), .axi_bready(bready),
    .axi_arid(arid), .axi_araddr(araddr), .axi_arlen(arlen), .axi_arsize({1'b0, arsize}),
    .axi_arburst(arburst), .axi_arvalid(arvalid), .axi_arready(arready),
    .axi_rid(rid), .axi_rdata(rdata), .axi_rresp(rresp), .axi_rlast(rlast),
    .axi_rvalid(rvalid), .axi_rready(rready),

    .memory_awid(hp_awid), .memory_awaddr(hp_awaddr), .memory_awlen(hp_awlen),
    .memory_awsize(hp_awsize), .memory_awburst(hp_awburst), .memory_awvalid(hp_awvalid),
    .memory_awready(hp_awready),
    .memory_wid(hp_wid), .memory_wdata(hp_wdata), .memory_wstrb(hp_wstrb), .memory_wlast(hp_wlast),
    .memory_wvalid(hp_wvalid), .memory_wready(hp_wready),
    .memory_bid(hp_bid), .memory_bresp(hp_bresp), .memory_bvalid(hp_bvalid),
    .memory_bready(hp_bready),
    .memory_arid(hp_arid), .memory_araddr(hp_araddr), .memory_arlen(hp_arlen),
    .memory_arsize(hp_arsize), .memory_arburst(hp_arburst), .memory_arvalid(hp_arvalid),
    .memory_arready(hp_arready),
    .memory_rid(hp_rid), .memory_rdata(hp_rdata), .memory_rresp(hp_rresp), .memory_rlast(hp_rlast),
    .memory_rvalid(hp_rvalid), .memory_rready(hp_rready)
  );
endmodule
