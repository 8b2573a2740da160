"""Benchmarks of files and data sets."""
