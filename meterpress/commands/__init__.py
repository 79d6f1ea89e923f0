"""One file a command: its options, the call it makes, and how its result reads."""
