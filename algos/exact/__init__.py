"""The network that predicts each reading for exact frames."""
