"""Runs the graphs on the CPU, where shapes follow the batch."""
