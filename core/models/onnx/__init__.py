"""Read, check, repair and run the ONNX graph that every model file becomes."""
