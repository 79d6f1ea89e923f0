"""The tools that turn Verilog into a board's bitstream."""
