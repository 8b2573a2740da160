"""How often inventions are stopped, and what the checks cost."""
