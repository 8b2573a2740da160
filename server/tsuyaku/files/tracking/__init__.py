"""Keeps a translated file current from one run to the next, and keeps what people wrote in it.

`lock` stores a hash of each text's source and of what was written for it. From those, `tracker`
decides what to keep and what to translate again. Catalogues ask it about their entries, and
`documents` asks it about the paragraphs of any other format.
"""
