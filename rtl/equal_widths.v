// A Yosys techmap that spells out the width extensions which Verilog would make silently, so that
// the emitted code passes lint.

(* techmap_celltype = "$add $sub $mul $eq $ne $lt $le $gt $ge $shl $shr $sshr $shift" *)
module equal_widths (A, B, Y);
  parameter _TECHMAP_CELLTYPE_ = "";
  parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
  (* force_downto *) input [A_WIDTH-1:0] A;
  (* force_downto *) input [B_WIDTH-1:0] B;
  output [Y_WIDTH-1:0] Y;

  localparam TYPE = _TECHMAP_CELLTYPE_;
  localparam SHIFTS = TYPE == "$shl" || TYPE == "$shr" || TYPE == "$sshr" || TYPE == "$shift";
  localparam COMPARES = !SHIFTS && TYPE != "$add" && TYPE != "$sub" && TYPE != "$mul";
  localparam OPERANDS = SHIFTS || A_WIDTH > B_WIDTH ? A_WIDTH : B_WIDTH;
  localparam NEW_A = OPERANDS > Y_WIDTH ? OPERANDS : Y_WIDTH;
  localparam NEW_B = SHIFTS ? B_WIDTH : NEW_A;
  localparam NEW_Y = COMPARES ? 1 : NEW_A;
  wire _TECHMAP_FAIL_ = NEW_A == A_WIDTH && NEW_B == B_WIDTH && NEW_Y == Y_WIDTH;

  wire [NEW_A-1:0] a;
  wire [NEW_B-1:0] b;
  wire [NEW_Y-1:0] y;
  generate
    if (A_SIGNED) assign a = $signed(A); else assign a = A;
    if (B_SIGNED) assign b = $signed(B); else assign b = B;
  endgenerate
  (* techmap_chtype = TYPE *)
  _TECHMAP_PLACEHOLDER_ #(.A_SIGNED(A_SIGNED), .B_SIGNED(B_SIGNED), .A_WIDTH(NEW_A), .B_WIDTH(NEW_B), .Y_WIDTH(NEW_Y))
    _TECHMAP_REPLACE_ (.A(a), .B(b), .Y(y));
  assign Y = y;
endmodule

(* techmap_celltype = "$logic_not" *)
module one_bit_not (A, Y);
  parameter A_SIGNED = 0, A_WIDTH = 1, Y_WIDTH = 1;
  (* force_downto *) input [A_WIDTH-1:0] A;
  output [Y_WIDTH-1:0] Y;
  wire any = |A;
  wire none = ~any;
  assign Y = none;
endmodule
