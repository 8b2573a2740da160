"""Runs the texts of files through a model: in batches, each text once, and resumably."""
