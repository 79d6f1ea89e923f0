"""The figures in docs/benchmarks.md: `python -m meterpress.evals.bench [DATA] [--only PART]`."""
