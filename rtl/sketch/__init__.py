"""The cores that make a sketch and its class."""
