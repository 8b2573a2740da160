"""Real text in, real text out: sentences, protected spans, glossaries, markup and files."""
