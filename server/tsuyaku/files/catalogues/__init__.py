"""Localisation catalogues: one module a format, and in common/ what they share."""
