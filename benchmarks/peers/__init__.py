"""Other compressors and classifiers, at their best settings."""
