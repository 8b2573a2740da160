"""The Transformer in PyTorch, and its loss."""
