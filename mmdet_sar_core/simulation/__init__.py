"""Simulated sea, land, ships and streets."""
