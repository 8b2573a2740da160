"""Runs the graphs on NVIDIA GPUs, where shapes are fixed and steps are replayed."""
