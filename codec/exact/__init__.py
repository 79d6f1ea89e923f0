"""Exact and error-bounded frames. docs/exact-format.md has the layout."""
