"""The demo, `evaluate`, the codesign search, the papers' experiments and their reports."""
