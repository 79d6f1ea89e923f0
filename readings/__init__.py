"""Files to readings on a regular grid, and back."""
