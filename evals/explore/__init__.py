"""The codesign search."""
