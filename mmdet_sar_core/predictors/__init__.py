"""What runs a model on tiles, and what a job must know of it."""
