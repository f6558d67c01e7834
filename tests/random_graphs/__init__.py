"""Small random ONNX graphs, each decided by a seed."""
