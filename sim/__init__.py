"""Simulators behind one interface, and the comparison with the reference."""
