"""A model file as onnxruntime runs it, and what can be read from its graph."""
