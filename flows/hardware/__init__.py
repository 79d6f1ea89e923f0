"""The commands that generate, verify and build designs."""
