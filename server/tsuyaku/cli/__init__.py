"""The `tsuyaku` command."""
