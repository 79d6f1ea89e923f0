"""Quantization-aware training, and the integer model with its reference arithmetic."""
