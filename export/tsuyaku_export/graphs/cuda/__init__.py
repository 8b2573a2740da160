"""The graphs for CUDA."""
