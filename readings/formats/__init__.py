"""Files of readings as people have them, to raw rows. docs/readings.md says what is read."""
