"""Board definitions, bus bridges, bitstream flows and host drivers."""
