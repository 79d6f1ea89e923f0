// The block RAM of the ECP5 and of Gowin's GW1N: 2,048 bytes of 8 or 9 bits behind two ports.
// An address counts bits, eight to a byte. A port of several bytes takes its byte enables from the
// address's low bits. A port that reads what the other writes in that cycle gives X.
module block_ram #(
    parameter BYTE = 9,
    parameter [2048 * BYTE - 1:0] INIT = 0,
    parameter WIDTH_A = 18, WIDTH_B = 18,
    // What a port gives while it writes: 0 its last output, 1 the new word, 2 the old word.
    parameter MODE_A = 0, MODE_B = 0
) (
    input clk,
    input enable_a, write_a, reset_a, enable_b, write_b, reset_b,
    input [13:0] address_a, address_b,
    input [35:0] in_a, in_b,
    output reg [35:0] out_a = 0,
    output reg [35:0] out_b = 0
);
    reg [BYTE-1:0] bytes [0:2047];
    // Icarus is slow to take parts of a long parameter.
    reg [2048 * BYTE - 1:0] initial_bits;
    integer n;
    initial begin
        initial_bits = INIT;
        for (n = 0; n < 2048; n = n + 1) bytes[n] = initial_bits[n * BYTE +: BYTE];
    end

    function [10:0] first_byte(input [13:0] address, input integer width);
        first_byte = width > BYTE ? address[13:3] & ~(width / BYTE - 1) : address[13:3];
    endfunction

    function [35:0] word(input [13:0] address, input integer width);
        integer at;
        begin
            word = 0;
            if (width < 8)
                word = bytes[address[13:3]] >> (address[2:0] & ~(width - 1)) & (1 << width) - 1;
            else for (at = 0; at < width / BYTE; at = at + 1)
                word[at * BYTE +: BYTE] = bytes[first_byte(address, width) + at];
        end
    endfunction

    task store(input [13:0] address, input integer width, input [35:0] value);
        integer at;
        begin
            if (^address[13:5] === 1'bx) $fatal(1, "FAILED: %m writes to an unknown address");
            if (width < 8) for (at = 0; at < width; at = at + 1)
                bytes[address[13:3]][(address[2:0] & ~(width - 1)) + at] = value[at];
            else for (at = 0; at < width / BYTE; at = at + 1)
                if (width == BYTE || address[at])
                    bytes[first_byte(address, width) + at] = value[at * BYTE +: BYTE];
        end
    endtask

    function [35:0] given(
        input writes, input integer mode, input [35:0] last, input [35:0] before, input [35:0] after
    );
        if (writes) given = mode == 0 ? last : mode == 1 ? after : before;
        else given = before === after ? before : 36'bx;
    endfunction

    reg [35:0] before_a, before_b;
    wire writes_a = enable_a && write_a, writes_b = enable_b && write_b;
    always @(posedge clk) begin
        if (enable_a) before_a = word(address_a, WIDTH_A);
        if (enable_b) before_b = word(address_b, WIDTH_B);
        if (writes_a) store(address_a, WIDTH_A, in_a);
        if (writes_b) store(address_b, WIDTH_B, in_b);
        if (enable_a) out_a <= given(writes_a, MODE_A, out_a, before_a,
                                     writes_a || writes_b ? word(address_a, WIDTH_A) : before_a);
        if (enable_b) out_b <= given(writes_b, MODE_B, out_b, before_b,
                                     writes_a || writes_b ? word(address_b, WIDTH_B) : before_b);
        if (reset_a) out_a <= 0;
        if (reset_b) out_b <= 0;
    end
endmodule
