"""Test benches that run generated Verilog and C."""
