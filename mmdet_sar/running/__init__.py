"""Trained models in PyTorch: loading them, and running them for the core."""
