"""Translates files: each format finds its texts, and changes nothing but those."""
