"""Quantization-aware training in Brevitas or QKeras, and export to QONNX."""
