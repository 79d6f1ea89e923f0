// `ok` stays high while the slave answers every access in time and by the rules, whatever a master
// drives and whatever the core behind it does.
module axi_always_answers (
  input clk, rst, awvalid, wvalid, wlast, bready, arvalid, rready,
  input [11:0] awid, arid, input [31:0] awaddr, araddr, wdata,
  input [3:0] awlen, arlen, wstrb, input [2:0] awsize, arsize, input [1:0] awburst, arburst,
  output ok
);
  wire awready, wready, bvalid, arready, rvalid, rlast;
  wire [11:0] bid, rid;
  wire [1:0] bresp, rresp;
  meterpress_axi slave (
    .clk(clk), .rst(rst), .axi_awid(awid), .axi_awaddr(awaddr), .axi_awlen(awlen),
    .axi_awsize(awsize), .axi_awburst(awburst), .axi_awvalid(awvalid), .axi_awready(awready),
    .axi_wdata(wdata), .axi_wstrb(wstrb), .axi_wlast(wlast), .axi_wvalid(wvalid),
    .axi_wready(wready), .axi_bid(bid), .axi_bresp(bresp), .axi_bvalid(bvalid), .axi_bready(bready),
    .axi_arid(arid), .axi_araddr(araddr), .axi_arlen(arlen), .axi_arsize(arsize),
    .axi_arburst(arburst), .axi_arvalid(arvalid), .axi_arready(arready), .axi_rid(rid),
    .axi_rresp(rresp), .axi_rlast(rlast), .axi_rvalid(rvalid), .axi_rready(rready)
  );

  reg owes_data = 0, owes_response = 0, just_read = 0;
  reg [4:0] beats_owed = 0;
  reg [11:0] write_id = 0, read_id = 0;
  always @(posedge clk) begin
    if (awvalid && awready) {owes_data, write_id} <= {1'b1, awid};
    if (wvalid && wready && wlast) {owes_data, owes_response} <= 2'b01;
    if (bvalid && bready) owes_response <= 0;
    if (arvalid && arready) {beats_owed, read_id} <= {5'd1 + arlen, arid};
    if (rvalid && rready) beats_owed <= beats_owed - 1;
    just_read <= arvalid && arready || rvalid && rready;
  end

  wire writes_ok = awready == !(owes_data || owes_response) && wready == owes_data
      && bvalid == owes_response && (!bvalid || bid == write_id && bresp == 0);
  wire reads_ok = arready == (beats_owed == 0) && rvalid == (beats_owed != 0 && !just_read)
      && (!rvalid || rid == read_id && rresp == 0 && rlast == (beats_owed == 1));
  assign ok = writes_ok && reads_ok;
endmodule
