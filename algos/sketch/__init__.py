"""Auto-encoders that turn a window into a few numbers."""
