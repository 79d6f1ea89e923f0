"""Sketches: lossy frames of a fixed size. docs/format.md has the layout."""
