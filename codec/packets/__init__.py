"""Frames as a network server receives them."""
