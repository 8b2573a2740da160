"""The names of OPUS-MT's models on the hub."""

import langcodes

from tsuyaku_export.errors import ModelError


def opus_mt_name(source: str, target: str) -> str:
    """The usual name of the model for two languages. Whether it exists is for the hub to say."""
    return f"Helsinki-NLP/opus-mt-{_opus_code(source)}-{_opus_code(target)}"


def _opus_code(tag: str) -> str:
    """OPUS-MT names a language without its region or script: "deu_Latn" and "de-AT" are "de"."""
    if not langcodes.tag_is_valid(tag):
        raise ModelError(f"{tag!r:.40} is not a language code, such as de or pt-BR")
    code = langcodes.Language.get(tag).prefer_macrolanguage().language or tag
    return {"fil": "tl", "nb": "no", "nn": "no"}.get(code, code)
