"""Which sentences run in which batch, and the worker threads that run them."""
