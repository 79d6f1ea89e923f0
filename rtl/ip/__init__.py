"""What a core needs to go into another design: stream ports, a test bench, and its image."""
