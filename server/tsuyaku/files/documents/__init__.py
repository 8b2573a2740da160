"""Documents and subtitles: one module a format."""
