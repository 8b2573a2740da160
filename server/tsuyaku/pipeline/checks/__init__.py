"""Signs that a translation has gone wrong."""
