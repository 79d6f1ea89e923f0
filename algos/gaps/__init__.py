"""Estimators of missing readings."""
