"""ONNX graphs, and their check."""
