"""The integer arithmetic of the predictor behind exact frames."""
