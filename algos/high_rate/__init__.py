"""Auto-encoders for readings that are seconds apart."""
