"""Stubs generated from protos/ by protos/generate.py."""
