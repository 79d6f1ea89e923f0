"""Range coders that take turns by window, where one alone would be too slow."""
