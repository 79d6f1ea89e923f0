"""Whole jobs, each behind one call."""
