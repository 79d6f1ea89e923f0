"""The streamed core's features and mixture, each folded to a budget of cycles a reading."""
