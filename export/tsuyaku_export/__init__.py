"""Model formats, importers and the builders of the ONNX graphs."""
