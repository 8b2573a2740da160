"""The OPUS-MT models on the hub that translate to or from English.

Names cannot be guessed: there is no opus-mt-en-pt, and opus-mt-en-jap was trained on the Bible
alone. These lists leave out such models, and those for small languages that had little else.
"""

_BOTH_WAYS = """af ar az bg ca cs cy da de eo es et eu fi fr ga gl ha hi ht hu hy id ig is it mg
    mk ml mr mt nl ru rw sk sq sv tl uk ur vi xh zh"""
_FROM_ENGLISH, _INTO_ENGLISH = "el he ro sw", "bn ja ka ko lv pa pl th tr yo"
_OTHER_NAMES = {
    ("en", "pl"): "en-zlw",
    ("en", "pt"): "tc-big-en-pt",
    ("en", "tr"): "tc-big-en-tr",
    ("pt", "en"): "ROMANCE-en",
    ("ro", "en"): "ROMANCE-en",
}


def opus_mt_models() -> dict[tuple[str, str], str]:
    """The hub's name for each source and target language."""
    pairs = [("en", target) for target in f"{_BOTH_WAYS} {_FROM_ENGLISH}".split()]
    pairs += [(source, "en") for source in f"{_BOTH_WAYS} {_INTO_ENGLISH}".split()]
    names = {pair: "-".join(pair) for pair in pairs} | _OTHER_NAMES
    return {pair: f"Helsinki-NLP/opus-mt-{name}" for pair, name in sorted(names.items())}
