"""Generators of the meter's side in other tools' terms: C, hls4ml and FINN."""
