"""Writes a checkpoint in the formats of other engines."""
