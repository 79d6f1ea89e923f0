"""The integer arithmetic around the networks of a sketch."""
