"""Numbers as each language writes them."""
