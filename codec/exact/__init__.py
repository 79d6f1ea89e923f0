"""Exact and error-bounded frames. docs/format.md has the layout."""
