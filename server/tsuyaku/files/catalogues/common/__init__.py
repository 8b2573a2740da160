"""What the catalogue formats share.

A format parses its file into a tree of entries that know their ranges in the text (`entries`).
Everything after that is an edit of the text, so comments and layout stay: adding the target's
plural forms (`plurals`), adding entries to an earlier output (`merging`), and writing the
translations (`messages`). `monolingual` does these in turn for the formats that hold one language.
"""
