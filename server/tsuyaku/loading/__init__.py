"""From the model that a user names to a running engine: open, cache, place, publish and verify."""
