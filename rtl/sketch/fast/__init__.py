"""The components of the streamed sketch path, which each take a value a cycle."""
