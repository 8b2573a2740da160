"""Localisation catalogues: one module a format."""
