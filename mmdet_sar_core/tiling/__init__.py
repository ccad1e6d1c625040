"""Cutting scenes into tiles, running a model over them, and joining the results."""
