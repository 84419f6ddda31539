"""Uploaded ONNX and CSV files."""
