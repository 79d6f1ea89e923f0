"""The decoder of the exact and bounded frames of format 2."""
