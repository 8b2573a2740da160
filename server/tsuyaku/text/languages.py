"""Language codes as people type them, and how each language's script divides into words."""

import re
from collections.abc import Sequence

from tsuyaku.errors import InvalidRequestError, NotFoundError

Pair = tuple[str, str]

_UNSPACED_LANGUAGES = {"ja", "jpn", "zh", "zho", "cmn", "yue", "th", "tha", "lo", "km", "my"}

IDEOGRAPHIC_SPACE = "\u3000"
# Thai, Lao, Burmese, Khmer, kana and Han, for use inside a character class.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
# A letter or digit that joins its neighbours into a word. `\w` lacks marks and Indic vowels.
JOINING = re.compile(rf"[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff]")
# A number, a word, or any other visible character: what alignments and glossaries are made of.
UNIT = re.compile(rf"\d+(?:[.,:]\d+)+|(?:{JOINING.pattern})+|\S")


def _subtags(code: str) -> list[str]:
    return re.split("[-_]", code.strip().lower())


def uses_spaces(language: str) -> bool:
    return _subtags(language)[0] not in _UNSPACED_LANGUAGES


def _distance(asked: str | None, offered: str) -> int | None:
    """0 for the same code, 1 if one only adds a region or script (en-US and en), else None."""
    if not asked:
        return 0
    shorter, longer = sorted((_subtags(asked), _subtags(offered)), key=len)
    return int(shorter != longer) if longer[: len(shorter)] == shorter else None


def matching_pairs(pairs: Sequence[Pair], source: str | None, target: str | None) -> list[Pair]:
    """The pairs that fit best. A language that is left out fits any."""
    distances = {}
    for pair in pairs:
        from_source, to_target = _distance(source, pair[0]), _distance(target, pair[1])
        if from_source is not None and to_target is not None:
            distances[pair] = from_source + to_target
    return [pair for pair, distance in distances.items() if distance == min(distances.values())]


def choose_pair(pairs: Sequence[Pair], source: str | None, target: str | None) -> Pair:
    matches = matching_pairs(pairs, source, target)
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(f"{pair[0]} to {pair[1]}" for pair in matches or dict.fromkeys(pairs))
    if matches:
        raise InvalidRequestError(f"name the source and target languages: {choices}")
    asked = " ".join(
        f"{word} {code!r:.40}" for word, code in (("from", source), ("to", target)) if code
    )
    raise NotFoundError(f"cannot translate {asked}; the language pairs are {choices}")


def bleu_tokenizer(references: Sequence[str]) -> str:
    """sacreBLEU's default divides at spaces, which would make a Japanese sentence one word."""
    sample = "".join(references[:200])
    return "char" if 2 * len(UNSPACED_LETTER.findall(sample)) > len(sample) else "13a"
