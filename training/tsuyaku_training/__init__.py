"""Train the Transformer of "Attention Is All You Need" in PyTorch."""
