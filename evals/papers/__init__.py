"""The published experiments, each claim beside what is measured here."""
