"""The parts of the microcoded planner's program, which `plan.py` joins."""
