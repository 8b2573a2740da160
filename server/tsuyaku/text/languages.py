"""Language codes as people and models spell them, and how each script divides into words."""

import re
from collections.abc import Sequence
from functools import lru_cache

# langcodes is slow to import, so each function imports it only once it needs it.

_UNSPACED_LANGUAGES = {"ja", "zh", "yue", "wuu", "lzh", "th", "lo", "km", "my"}
# Codes of OPUS-MT, M2M-100 and LibreTranslate that the standards lack, or give to another language.
_ALIASES = {"jap": "ja", "pob": "pt-BR", "pb": "pt-BR", "zt": "zh-Hant", "ns": "nso"}
_REPLACED_CODES = {"bh", "in", "iw", "ji", "jw", "mo", "sh", "tl", "tw"}  # all of two letters
# A macrolanguage, and the member of it that models have and that langcodes does not take for it.
INTERCHANGEABLE = [{"no", "nb"}, {"ps", "pbt"}, {"qu", "quy"}, {"ff", "fuv"}]
LONGEST_CODE = 35

IDEOGRAPHIC_SPACE = "\u3000"
# Thai, Lao, Burmese, Khmer, kana and Han, for use inside a character class.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_MARKS = "\u0300-\u036f\u0900-\u0963\u0970-\u0dff"
# A letter or digit that joins its neighbours into a word. `\w` lacks marks and Indic vowels.
JOINING = re.compile(rf"[^\W_{UNSPACED}]|[{_MARKS}]")
# A number, a word, or any other visible character: what alignments and glossaries are made of.
UNIT = re.compile(rf"\d+(?:[.,:]\d+)+|(?:[^\W_{UNSPACED}]++|[{_MARKS}])++|\S")


@lru_cache(maxsize=2048)
def standard_tag(code: str) -> str:
    """The shortest BCP 47 tag: `deu_Latn` is de, `cmn_Hant` is zh-Hant and `pt_br` is pt-BR.

    A code that is no language tag, such as a trained model may have, is only put in lower case.
    """
    code = code.strip().lower()
    code = _ALIASES.get(code, code)
    if len(code) == 2 and code not in _REPLACED_CODES:
        return code
    from langcodes import standardize_tag

    try:
        return standardize_tag(code, macro=True)
    except ValueError:
        return code


def base_language(code: str) -> str:
    """The tag without its script and region."""
    return standard_tag(code).partition("-")[0]


@lru_cache(maxsize=256)
def uses_spaces(language: str) -> bool:
    return base_language(language) not in _UNSPACED_LANGUAGES


def same_language(first: str, second: str) -> bool:
    """Whether they differ in region at most: en-US and en do, zh-TW and zh do not."""
    if standard_tag(first) == standard_tag(second):
        return True
    both = {base_language(first), base_language(second)}
    return (len(both) == 1 or both in INTERCHANGEABLE) and script(first) == script(second)


@lru_cache(maxsize=2048)
def script(code: str) -> str | None:
    """The script that the tag names or implies, such as Latn."""
    from langcodes import Language

    try:
        return Language.get(standard_tag(code)).maximize().script
    except ValueError:
        return None


def is_right_to_left(code: str) -> bool:
    return script(code) in ("Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm")


def language_name(code: str, shown_in: str = "en") -> str:
    """A code that names no language stands for itself."""
    from langcodes import Language

    try:
        language, reader = (Language.get(standard_tag(each)) for each in (code, shown_in))
    except ValueError:
        return code
    return (
        language.display_name(reader) if language.has_name_data() and language.is_valid() else code
    )


def find_language(name: str) -> str | None:
    """The tag for a code or for a language's name, in English or in that language, if it is one."""
    from langcodes import Language, tag_is_valid

    name = name.strip()
    if not name or len(name) > LONGEST_CODE:
        return None
    tag = standard_tag(name)
    # Many short words are the three-letter code of some small language: "key", "term", "src".
    if tag_is_valid(tag) and len(base_language(tag)) == 2:
        return tag
    try:
        language = Language.find(name)
    except (LookupError, ValueError):
        return None
    names = language.display_name().casefold(), language.autonym().casefold()
    return language.to_tag() if name.casefold() in names else None


def bleu_tokenizer(references: Sequence[str]) -> str:
    """sacreBLEU's default divides at spaces, which would make a Japanese sentence one word."""
    sample = "".join(references[:200])
    return "char" if 2 * len(UNSPACED_LETTER.findall(sample)) > len(sample) else "13a"
