"""Varies the pairs, so that a model learns to copy what it cannot translate.

トムは3時に来た。 / Tom came at three.   becomes   {name}は47時に来た / {name} came at 47.
"""

import random
import re
import string
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator

from tsuyaku_training.data.corpus import Pair
from tsuyaku_training.recipes.settings import AugmentationSettings

FINAL_PUNCTUATION = ".!?。．！？"
SOURCE_NUMBER = re.compile(r"(?<![\d.,:．，：])\d+(?![.,:．，：]?\d)")
# A term is not part of a longer run of its own script, as 本 is of 日本.
SCRIPTS = ("A-Za-z", "ァ-ー", "一-龥")
ONSETS = [*"bcdfghjklmnprstvwyz", "", "br", "ch", "cl", "gr", "qu", "sh", "st", "th", "tr", "x"]
VOWELS = [*"aaeeiioouy", "ai", "ea", "ee", "ie", "oo", "ou"]
CODAS = [*"dklmnnrrstxz", *[""] * 12, "ck", "ll", "ng", "rt", "son"]


def _whole_term(term: str) -> str:
    script = next((each for each in SCRIPTS if re.match(f"[{each}]", term)), r"\w")
    return f"(?<![{script}]){re.escape(term)}(?![{script}])"


def _swap(pair: Pair, source_term: str, target_term: str, replacement: str) -> Pair:
    """Replaces a term on both sides, if they have it equally often."""
    literal = replacement.replace("\\", r"\\")
    source, in_source = re.subn(source_term, literal, pair[0])
    target, in_target = re.subn(
        rf"(?<![\w.,:-])(?:{target_term})(?![\w-]|[.,:]\d)", literal, pair[1]
    )
    return (source, target) if in_source == in_target else pair


class Augmenter:
    def __init__(self, settings: AugmentationSettings, seed: int) -> None:
        self.settings = settings
        self.random = random.Random(seed)
        self.recent_words = deque(["name"], maxlen=5000)
        self.terms = re.compile("|".join(map(re.escape, sorted(settings.terms, key=len)[::-1])))

    def vary(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        settings = self.settings
        for pair in pairs:
            if self._happens(settings.swap_numbers):
                pair = self._swap_numbers(pair)
            if settings.terms and self._happens(settings.swap_terms):
                pair = self._swap_terms(pair)
            source, target = pair
            if self._happens(settings.normalize_width):
                source = unicodedata.normalize("NFKC", source)
            if self._happens(settings.drop_final_punctuation):
                source = source.rstrip(FINAL_PUNCTUATION).rstrip() or source
            yield source, target
            if self._happens(settings.copy_alone):
                text = self._number() if self._happens(0.2) else self._copied_text()
                yield text, text

    def _happens(self, probability: float) -> bool:
        return probability > 0 and self.random.random() < probability

    def _swap_terms(self, pair: Pair) -> Pair:
        self.recent_words.extend(re.findall(r"\b[a-z]{4,}\b", pair[1])[-1:])
        for term in dict.fromkeys(self.terms.findall(pair[0])):
            if self.settings.terms[term] in pair[1]:
                translation = re.escape(self.settings.terms[term])
                pair = _swap(pair, _whole_term(term), translation, self._copied_text())
        return pair

    def _swap_numbers(self, pair: Pair) -> Pair:
        for digits in dict.fromkeys(SOURCE_NUMBER.findall(pair[0])):
            value = unicodedata.normalize("NFKC", digits)
            if value == "1":  # another number would need the plural
                continue
            words = [word for word, n in self.settings.number_words.items() if str(n) == value]
            spellings = "|".join(map(re.escape, [value, *words, *map(str.capitalize, words)]))
            replacement = self._copied_text() if self._happens(0.2) else self._number()
            pair = _swap(
                pair, SOURCE_NUMBER.pattern.replace(r"\d+", digits), spellings, replacement
            )
        return pair

    def _number(self) -> str:
        number = self.random.randrange(11, 10 ** self.random.choice([2, 2, 3, 3, 4, 4, 5, 6, 7]))
        forms = [*[str(number)] * 4, f"{number:,}", str(number / self.random.choice([10, 100]))]
        return self.random.choice(forms)

    def _word(self) -> str:
        if self._happens(0.3):
            return self.random.choice(self.recent_words)
        parts = [ONSETS, VOWELS, CODAS] * self.random.choice([1, 2, 2, 2, 3])
        return "".join(map(self.random.choice, parts))

    def _copied_text(self) -> str:
        draws = {
            "#": lambda: self.random.choice(string.digits),
            "@": lambda: self.random.choice(string.ascii_uppercase),
            "~": self._word,
            "^": lambda: self._word().capitalize(),
        }
        pattern = self.random.choice(self.settings.patterns)
        return "".join(draws[mark]() if mark in draws else mark for mark in pattern)
