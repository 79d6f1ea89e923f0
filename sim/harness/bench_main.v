// Runs the bench under Icarus: vvp bench +steps=FILE +events=FILE +patience=N +limit=N
module bench_main;
  parameter WORDS = 8;
  reg clk = 0;
  reg [35:0] step;
  wire taken;
  wire [WORDS - 1:0] events;
  wire [32 * WORDS - 1:0] values;
  bench bench(.clk(clk), .rst(1'b0), .step(step), .taken(taken), .events(events),
              .values(values));

  reg [1023:0] name;
  reg [63:0] word;
  reg was_taken = 1;
  integer steps, written, patience, limit, cycle, channel, found;
  integer last_event = 0, last_action = 0;
  initial begin
    found = $value$plusargs("steps=%s", name);
    steps = $fopen(name, "rb");
    found = $value$plusargs("events=%s", name);
    written = $fopen(name, "wb");
    found = $value$plusargs("patience=%d", patience);
    found = $value$plusargs("limit=%d", limit);
    for (cycle = 0; cycle < limit && cycle - last_action < patience; cycle = cycle + 1) begin
      if (was_taken) begin
        // $fread takes the first byte as the highest, and the file has it as the lowest.
        if ($fread(word, steps) == 8)
          step = {word[27:24], word[39:32], word[47:40], word[55:48], word[63:56]};
        else
          step = {3'd7, 33'd0};
      end
      #1 was_taken = taken;
      if (taken) last_action = cycle;
      if (events != 0)
        for (channel = 0; channel < WORDS; channel = channel + 1)
          if (events[channel]) begin
            // An unknown value must not pass as zero.
            $fwrite(written, "%u%u", channel,
                    ^values[32 * channel +: 32] === 1'bx ? 32'h80000000 : values[32 * channel +: 32]);
            last_event = cycle;
            last_action = cycle;
          end
      clk = 1;
      #1 clk = 0;
    end
    $fwrite(written, "%u%u", 32'd0, last_event);
    $fclose(written);
    $finish;
  end
endmodule
