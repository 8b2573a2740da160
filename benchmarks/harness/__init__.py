"""Runs and times rival systems in turn, and reports their ratios."""
