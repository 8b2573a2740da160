"""Describes M2M-100 and NLLB-200, which are one architecture with two tokenizers.

The source starts with its language's token, and the decoder's first token names the target's.
"""

import re
from collections import Counter
from pathlib import Path

from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from tsuyaku_export.checkpoint import Language, read_json, reading
from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers import tokenizers
from tsuyaku_export.importers.huggingface import Description, FolderSettings, bart_layers
from tsuyaku_export.importers.tokenizers import Piece
from tsuyaku_export.importers.weights import bart_name
from tsuyaku_export.vocabulary import Vocabulary

SENTENCEPIECE_FILE = "sentencepiece.bpe.model"
FAIRSEQ_TOKENS = ("<s>", "<pad>", "</s>", "<unk>")

# M2M-100's language tokens follow the entries of vocab.json in an order that no file states.
M2M_LANGUAGES = {
    "m2m100": """af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga
        gd gl gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk
        ml mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th
        tl tn tr uk ur uz vi wo xh yi yo zh zu""",
    "wmt21": "en ha is ja cs ru zh de",
}
NLLB_LANGUAGE_TOKEN = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")
NLLB_LICENCE = "cc-by-nc-4.0"


def describe_m2m_100(folder: Path, settings: FolderSettings) -> Description:
    tokenizer = tokenizers.read_optional_json(folder / "tokenizer_config.json")
    # These put the language tokens elsewhere, and would translate into the wrong language.
    if tokenizer.get("legacy_behaviour"):
        raise ModelError(f"{folder} is unsupported: its tokenizer has legacy_behaviour set")
    if any(folder.glob("tokenization_*.py")):
        raise ModelError(f"{folder} is unsupported: it needs tokenizer code of its own")
    is_nllb = not (folder / "vocab.json").exists()
    read = _read_nllb_tokenizer if is_nllb else _read_m2m_tokenizer
    vocabulary, languages = read(folder, tokenizer)
    without_text = [vocabulary.ids[piece] for piece in ("<s>", "<mask>") if piece in vocabulary.ids]
    layers = bart_layers(folder, settings)
    return Description(
        layers=layers | {"pre_norm": True, "positions": "sinusoidal_fairseq"},
        naming=bart_name,
        tied_output=settings.get("tie_word_embeddings", True),
        source_vocabulary=vocabulary,
        target_vocabulary=vocabulary,
        source_languages=tuple(Language(code=c, prefix=(token,)) for c, token in languages.items()),
        target_languages=tuple(Language(code=c, token=token) for c, token in languages.items()),
        banned=[*languages.values(), *without_text],
        licence=NLLB_LICENCE if is_nllb else None,
    )


def _read_m2m_tokenizer(
    folder: Path, tokenizer: FolderSettings
) -> tuple[Vocabulary, dict[str, int]]:
    """The vocabulary, and each language's token."""
    codes = M2M_LANGUAGES[tokenizer.get("language_codes", "m2m100")].split()
    with reading(folder / "vocab.json") as path:
        ids = read_json(path)
        languages = {code: len(ids) + index for index, code in enumerate(codes)}
        pieces = tokenizers.pieces_by_id(ids | {f"__{c}__": i for c, i in languages.items()})
    vocabulary = tokenizers.read_vocabulary(folder / SENTENCEPIECE_FILE, pieces)
    tokenizers.check_coverage(vocabulary, folder / SENTENCEPIECE_FILE, path)
    return vocabulary, languages


def _read_nllb_tokenizer(
    folder: Path, tokenizer: FolderSettings
) -> tuple[Vocabulary, dict[str, int]]:
    """Renumbers the SentencePiece model itself, which spares every start a table of 256,000 ids."""
    if (folder / SENTENCEPIECE_FILE).exists():
        model = _renumber_as_fairseq(folder / SENTENCEPIECE_FILE)
    else:
        model = tokenizers.convert_tokenizer_json(folder / "tokenizer.json")
    ids = {piece.piece: index for index, piece in enumerate(model.pieces)}
    added = tokenizers.read_added_tokens(folder)
    if not any(map(NLLB_LANGUAGE_TOKEN.fullmatch, added)):  # old folders list them without ids
        listing = tokenizer | tokenizers.read_optional_json(folder / "special_tokens_map.json")
        listed = listing.get("additional_special_tokens") or listing.get("extra_special_tokens", [])
        added = {piece: len(ids) + index for index, piece in enumerate(listed)}
    for piece in tokenizers.pieces_by_id(ids | added)[len(ids) :]:
        model.pieces.add(piece=piece, type=Piece.CONTROL)
    tokens = {code: index for code, index in added.items() if NLLB_LANGUAGE_TOKEN.fullmatch(code)}
    if not tokens or any(model.pieces[index].piece != code for code, index in tokens.items()):
        raise ModelError(f"{folder} lacks the tokenizer.json that gives its language tokens' ids")
    # A script is part of a code only where a language has several: "zh-Hant", but "ko".
    scripts = Counter(code[:3] for code in tokens)
    codes = {code if scripts[code[:3]] > 1 else code[:3]: index for code, index in tokens.items()}
    return Vocabulary(model.SerializeToString()), tokenizers.by_usual_code(codes)


def _renumber_as_fairseq(path: Path) -> ModelProto:
    """fairseq's four special tokens take the place of SentencePiece's three."""
    with reading(path):
        model = ModelProto.FromString(path.read_bytes())
        Vocabulary(path.read_bytes())  # refuses what only happens to parse
    del model.pieces[:3]
    for index, token in enumerate(FAIRSEQ_TOKENS):
        piece_type = Piece.UNKNOWN if token == "<unk>" else Piece.CONTROL
        model.pieces.insert(index, Piece(piece=token, type=piece_type))
    return model
