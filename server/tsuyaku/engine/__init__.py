"""Token ids in, token ids out: search, scheduling, caches and ONNX Runtime."""
