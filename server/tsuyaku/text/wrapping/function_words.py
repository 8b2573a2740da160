"""Words that show whether a sentence goes on, in the languages that have a list."""

from functools import lru_cache
from typing import NamedTuple


class FunctionWords(NamedTuple):
    never_last: frozenset[str]  # in a sentence: articles, conjunctions, some prepositions
    seldom_last: frozenset[str]
    openers: frozenset[str]  # with a capital, these begin a sentence and are no name


# For each language: never last, seldom last, and the openers besides those.
_WORDS = {
    "en": (
        "the a an and or nor than whose whom its my your our their every into onto upon towards "
        "toward despite during whether unless whereas between among",
        "of to in on at by for from with about as but because if that which who when while where "
        "is are was were be been being am has have had will would shall should can could may might "
        "must do does did not never no don't doesn't didn't won't can't cannot isn't aren't his "
        "her this these those very we they he she I after before over under through without until",
        "it it's there you what why how one two three some many several all however then so yes",
    ),
    "de": (
        "und oder sowie dass ob weil im am vom zum zur beim ins des dessen deren von für gegen",
        "der die das den dem ein eine einen einem einer eines kein keine mein meine sein seine "
        "ihre an auf aus bei in mit nach zu um über unter als wie wenn aber nicht ist sind war "
        "hat haben wird werden wurde kann muss soll sich sehr",
        "ich du er es wir man was wer wo warum dieser diese dieses doch auch so",
    ),
    "fr": (
        "les des du une et ou de à au aux dans sur par que dont ne mon ma mes ses leurs cette ces",
        "le la un en pour avec sans qui mais si est sont a ont été pas très son sa se je il nous",
        "elle ils elles on vous ce c'est",
    ),
    "es": (
        "el los las y o de del al en con por para sin sobre entre su sus mis",
        "la un una a que pero si como es son ha han fue no muy se lo",
        "yo él ella ellos este esta esto",
    ),
    "it": (
        "il gli i e o di del della dei delle al alla nel nella con per tra fra",
        "la le lo un una a da in su che ma se è sono ha hanno non molto si",
        "io lui lei noi questo questa",
    ),
    "pt": (
        "os as e ou de do da dos das ao em na nas com por pelo pela",
        "o a um uma no para que mas se é são foi tem não muito",
        "eu ele ela eles este esta isso",
    ),
    "nl": (
        "de en of omdat",
        "het een van in op met voor aan te dat die maar als is zijn was heeft wordt niet",
        "ik hij zij ze we wij er dit deze",
    ),
    "ru": (
        "и или в во на с со к по о об от из у для при чтобы",
        "а но не что как если это за до был была были который которая которые",
        "я он она они мы вы",
    ),
    "ja": ("を", "は が に の で と も へ て や", ""),
}


@lru_cache(maxsize=64)
def function_words(language: str | None) -> FunctionWords:
    """If the language is not known, the words of all languages count, as weak signs only."""
    if language is None:
        words = frozenset(" ".join(" ".join(each[:2]) for each in _WORDS.values()).split())
        english = function_words("en")
        return FunctionWords(english.never_last - {"an"}, words, english.openers)
    lists = _WORDS.get(language.lower().replace("_", "-").partition("-")[0], ("", "", ""))
    never_last, seldom_last, others = (frozenset(each.split()) for each in lists)
    return FunctionWords(never_last, seldom_last, (never_last | seldom_last | others) - {"I"})
