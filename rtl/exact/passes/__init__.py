"""The planner as a chain of hard-wired passes, each of which works on another window."""
