"""The meter's networks as FINN dataflow designs."""
