"""A network as a pipeline of layers, each folded to a budget of cycles."""
