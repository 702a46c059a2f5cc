"""Export as a SavedModel for TF Serving, or as an ONNX graph."""
