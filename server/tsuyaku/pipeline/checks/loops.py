"""Finds translations in which the model has begun to repeat itself."""

import re
from itertools import pairwise
from operator import eq

from tsuyaku.engine.jobs import Hypothesis
from tsuyaku.text.languages import UNSPACED

_WORDS = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]+")
_REPEATED = re.compile(r"(.+?)\1+", re.DOTALL)
_ENDLESS = re.compile(r"(.{1,40}?)\1{3}.{0,40}$")


def most_repeats(text: str) -> int:
    """The most times that any word or phrase comes in a row."""
    # Each distinct word becomes one character, so that a pattern can find the runs.
    letters: dict[str, str] = {}
    words = _WORDS.findall(text.lower())
    coded = "".join([letters.setdefault(word, chr(len(letters))) for word in words])
    return max((len(run[0]) // len(run[1]) for run in _REPEATED.finditer(coded)), default=1)


def has_loop(source: str, target: str, hypothesis: Hypothesis) -> bool:
    # A loop inside a word or a number shows only in that it runs into the length limit.
    if not hypothesis.ended and _ENDLESS.search(target):
        return True
    # Most translations repeat no token bigram and double no token, which is quicker to see.
    tokens = hypothesis.tokens
    if len(set(pairwise(tokens))) == len(tokens) - 1 and not any(map(eq, tokens, tokens[1:])):
        return False
    repeats = most_repeats(target)
    return repeats >= 3 and repeats > most_repeats(source) + 1
