"""Common words and set phrases from the EDICT dictionary, as Japanese-English training pairs.

A corpus of sentences never shows a model a word or a greeting on its own. This prints such pairs:

    python -m tsuyaku_training.data.edict /usr/share/edict/edict train.tsv dev.tsv test.tsv
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from tsuyaku_training.data.augmentation import FINAL_PUNCTUATION
from tsuyaku_training.data.corpus import Pair, read_corpus_lines, read_pairs

# 犬 [いぬ] /(n) (1) dog/(n) (2) (derog) informer/(P)/
ENTRY = re.compile(r"(?P<headword>\S+) (?:\[(?P<reading>\S+)\] )?/(?P<glosses>.+)/")
NOTE = re.compile(r"\((?:[^()]|\([^()]*\))*\)")
PLAIN_GLOSS = re.compile(r"[A-Za-z][A-Za-z ,'-]*[?!.]?")
MAX_GLOSS_WORDS = 6
MAX_HEADWORD_CHARACTERS = 16

COMMON, USUALLY_KANA = "P", "uk"
UNUSUAL = {"arch", "obs", "obsc", "rare", "sl", "m-sl", "net-sl", "vulg", "derog", "joc", "ok"}
NOT_WORDS = {"prt", "suf", "pref", "n-suf", "n-pref", "ctr", "aux", "aux-v", "aux-adj", "cop"}

# How often a pair is repeated. A model learns little from a pair that it sees once in an epoch.
PHRASE_REPEATS = 6
FREQUENT_WORD_REPEATS = 3
FREQUENT_WORD_SENTENCES = 30


class DictionaryEntry(NamedTuple):
    spellings: tuple[str, ...]
    glosses: tuple[str, ...]  # of the first sense
    is_common: bool
    is_phrase: bool


def read_entries(lines: Iterable[str]) -> Iterator[DictionaryEntry]:
    """The common words, and the interjections and set phrases."""
    for match in filter(None, map(ENTRY.fullmatch, lines)):
        first_sense = re.split(r"/[^/]*\(2\)", match["glosses"])[0].split("/")
        tags = {tag for note in NOTE.findall(first_sense[0]) for tag in note[1:-1].split(",")}
        is_common = match["glosses"].endswith(f"({COMMON})")
        glosses = [" ".join(NOTE.sub("", gloss).split()) for gloss in first_sense]
        glosses = [
            gloss
            for gloss in glosses
            if PLAIN_GLOSS.fullmatch(gloss) and len(gloss.split()) <= MAX_GLOSS_WORDS
        ]
        if not glosses or tags & (UNUSUAL | NOT_WORDS):
            continue
        # An expression that does not inflect is said on its own if it is polite, or a sentence.
        stands_alone = tags - {"pol", "hon", "hum", USUALLY_KANA, "1"} == {"exp"} and (
            is_common or bool(tags & {"pol", USUALLY_KANA}) or glosses[0].endswith("?")
        )
        is_phrase = ("int" in tags and "n" not in tags) or stands_alone
        if is_common or is_phrase:
            in_kana = match["reading"] and (is_phrase or USUALLY_KANA in tags)
            spellings = (match["headword"], match["reading"]) if in_kana else (match["headword"],)
            yield DictionaryEntry(spellings, tuple(glosses), is_common, is_phrase)


def translations_by_spelling(
    spellings: Collection[str], corpus: Iterable[Pair]
) -> Mapping[str, list[str]]:
    """For each spelling, the lower-cased translations of the sentences that contain it."""
    found = defaultdict(list)
    for source, target in corpus:
        padded = " {} ".format(" ".join(re.findall(r"[a-z'-]+", target.lower())))
        substrings = {
            source[start : start + length]
            for start in range(len(source))
            for length in range(1, MAX_HEADWORD_CHARACTERS + 1)
        }
        for spelling in substrings.intersection(spellings):
            found[spelling].append(padded)
    return found


def dictionary_pairs(entries: Iterable[DictionaryEntry], corpus: Iterable[Pair]) -> Iterator[Pair]:
    """One translation for each spelling: of all its glosses, the one that the corpus uses most."""
    by_spelling = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: not entry.is_common):
        for spelling in entry.spellings:
            by_spelling[spelling].append(entry)
    translations = translations_by_spelling(frozenset(by_spelling), corpus)

    for spelling, homographs in by_spelling.items():
        uses = Counter[tuple[str, bool]]()
        for entry in homographs:
            for gloss in entry.glosses:
                words = gloss.lower().removeprefix("to ").rstrip("?!.")
                count = sum(f" {words} " in target for target in translations[spelling])
                uses[gloss, entry.is_phrase] = count
        [((gloss, is_phrase), count)] = uses.most_common(1)
        if is_phrase:
            sentence = gloss[0].upper() + gloss[1:] + ("" if gloss[-1] in "?!." else ".")
            repeats = PHRASE_REPEATS if count or homographs[0].is_common else PHRASE_REPEATS // 2
            yield from [(spelling, sentence)] * repeats + [(f"{spelling}。", sentence)]
        else:
            repeats = FREQUENT_WORD_REPEATS if count >= FREQUENT_WORD_SENTENCES else 1
            yield from [(spelling, gloss)] * repeats


def main(
    edict: Annotated[Path, typer.Argument(help="The dictionary, in EUC-JP.")],
    corpus: Annotated[Path, typer.Argument(help="Japanese<TAB>English, to choose glosses by.")],
    held_out: Annotated[list[Path], typer.Argument(help="Pairs whose sources are left out.")],
) -> None:
    excluded = {
        source.rstrip(FINAL_PUNCTUATION) for path in held_out for source, _ in read_pairs([path])
    }
    entries = read_entries(read_corpus_lines(edict, "euc-jp"))
    for source, target in dictionary_pairs(entries, read_pairs([corpus])):
        if source.rstrip(FINAL_PUNCTUATION) not in excluded:
            print(f"{source}\t{target}")


if __name__ == "__main__":
    typer.run(main)
