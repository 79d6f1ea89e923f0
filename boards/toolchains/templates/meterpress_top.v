// The top level for the PYNQ-Z1 and Z2: the Zynq's processor, its fabric clock 0 and its first
// general-purpose AXI port, joined to the core. The DDR and MIO pins belong to the processor, and
// need no connection here.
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
    .MAXIGP0RVALID(rvalid), .MAXIGP0RREADY(rready)
  );

  meterpress_axi slave (
    .clk(clk), .rst(resetting[1]), .leds(leds),
    .axi_awid(awid), .axi_awaddr(awaddr), .axi_awlen(awlen), .axi_awsize({1'b0, awsize}),
    .axi_awburst(awburst), .axi_awvalid(awvalid), .axi_awready(awready),
    .axi_wdata(wdata), .axi_wstrb(wstrb), .axi_wlast(wlast),
    .axi_wvalid(wvalid), .axi_wready(wready),
    .axi_bid(bid), .axi_bresp(bresp), .axi_bvalid(bvalid), .axi_bready(bready),
    .axi_arid(arid), .axi_araddr(araddr), .axi_arlen(arlen), .axi_arsize({1'b0, arsize}),
    .axi_arburst(arburst), .axi_arvalid(arvalid), .axi_arready(arready),
    .axi_rid(rid), .axi_rdata(rdata), .axi_rresp(rresp), .axi_rlast(rlast),
    .axi_rvalid(rvalid), .axi_rready(rready)
  );
endmodule
