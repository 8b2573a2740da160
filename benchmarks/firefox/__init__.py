"""Measurements of models in Firefox's architecture."""
