"""Whole-or-nothing outputs, text, lists of inputs, the batch journal and model files."""
