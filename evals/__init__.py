"""Peers, benchmarks and the demo."""
