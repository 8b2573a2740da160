"""Checks and times a real GPU, offline. See docs/cuda.md."""
