"""The program of the planner that is a small processor, and its assembler."""
