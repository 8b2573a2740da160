"""Benchmarks of training: throughput beside other toolkits, and memory."""
