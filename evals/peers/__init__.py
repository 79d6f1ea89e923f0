"""Other methods, at their best settings, to measure ours against."""
