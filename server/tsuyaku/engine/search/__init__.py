"""Beam search, and the constraints that can guide it."""
