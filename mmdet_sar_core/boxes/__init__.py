"""Upright and turned boxes, and outlines."""
