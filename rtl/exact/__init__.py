"""The encoder of exact and bounded frames: serial, since a window comes seldom."""
