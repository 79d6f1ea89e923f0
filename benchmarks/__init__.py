"""The figures in docs/benchmarks.md: `python -m benchmarks [DATA] [--only PART]`."""
