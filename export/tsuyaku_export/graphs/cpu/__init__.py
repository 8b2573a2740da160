"""The graphs for the CPU."""
