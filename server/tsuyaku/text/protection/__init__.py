"""Hides from the model what it would damage, and puts it back afterwards."""
