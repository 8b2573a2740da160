"""Describes a Hugging Face Marian model, such as those of OPUS-MT."""

import re
from pathlib import Path

from tsuyaku_export.checkpoint import LanguagePair, read_json, reading
from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers import tokenizers
from tsuyaku_export.importers.huggingface import Description, FolderSettings, bart_layers
from tsuyaku_export.importers.weights import bart_name
from tsuyaku_export.vocabulary import Vocabulary

LANGUAGE_TOKEN = re.compile(r">>(.+)<<")


def describe_marian(folder: Path, settings: FolderSettings) -> Description:
    with reading(folder / "tokenizer_config.json") as path:
        tokenizer = read_json(path)
        if not (tokenizer.get("source_lang") and tokenizer.get("target_lang")):
            raise ModelError(f"{path} names no languages: add source_lang and target_lang to it")
    source = _read_vocabulary(folder / "source.spm", folder / "vocab.json")
    tokenizers.check_coverage(source, folder / "source.spm", folder / "vocab.json")
    target_table = "target_vocab.json" if tokenizer.get("separate_vocabs") else "vocab.json"
    target = _read_vocabulary(folder / "target.spm", folder / target_table)

    tokens = tokenizers.by_usual_code(_language_tokens(source))
    prefixes: dict[str, tuple[int, ...]] = {code: (token,) for code, token in tokens.items()}
    prefixes = prefixes or {tokenizers.usual_code(tokenizer["target_lang"]): ()}
    return Description(
        layers=bart_layers(folder, settings) | {"positions": "sinusoidal_halves"},
        naming=bart_name,
        tied_output=settings.get("tie_word_embeddings", True),
        source_vocabulary=source,
        target_vocabulary=target,
        language_pairs=tuple(
            LanguagePair(source=tokenizers.usual_code(code), target=target_code, prefix=prefix)
            for code in tokenizer["source_lang"].split("+")
            for target_code, prefix in prefixes.items()
        ),
        banned=_language_tokens(target).values(),
    )


def _read_vocabulary(model_file: Path, table_file: Path) -> Vocabulary:
    with reading(table_file):
        pieces = tokenizers.pieces_by_id(read_json(table_file))
    return tokenizers.read_vocabulary(model_file, pieces)


def _language_tokens(vocabulary: Vocabulary) -> dict[str, int]:
    matches = map(LANGUAGE_TOKEN.fullmatch, vocabulary.pieces)
    return {match[1]: index for index, match in enumerate(matches) if match}
