"""Real text in, real text out: sentences, protected spans, glossaries and markup."""
