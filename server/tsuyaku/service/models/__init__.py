"""The models being served, and the work that requests give them."""
