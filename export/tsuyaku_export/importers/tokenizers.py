"""The tokenizer files of a Hugging Face folder, as SentencePiece models."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import langcodes
from sentencepiece import SentencePieceNormalizer
from sentencepiece.sentencepiece_model_pb2 import (  # type: ignore[attr-defined]
    ModelProto,
    NormalizerSpec,
    TrainerSpec,
)

from tsuyaku_export.checkpoint import read_json, reading
from tsuyaku_export.errors import ModelError
from tsuyaku_export.vocabulary import Vocabulary

Piece = ModelProto.SentencePiece

# A sound vocab.json lacks a few of its SentencePiece model's pieces, but hardly any frequent ones.
FREQUENT_PIECES, MOST_MISSING = 1000, 0.2


def read_optional_json(path: Path) -> dict[str, Any]:
    return read_json(path) if path.exists() else {}


def read_added_tokens(folder: Path) -> dict[str, int]:
    """The tokens that a tokenizer never splits. Where they are kept depends on its age."""
    tokens = read_optional_json(folder / "added_tokens.json")
    with reading(folder / "tokenizer_config.json") as path:
        by_id = read_optional_json(path).get("added_tokens_decoder", {})
        tokens |= {token["content"]: int(index) for index, token in by_id.items()}
    with reading(folder / "tokenizer.json") as path:
        listed = read_optional_json(path).get("added_tokens", [])
        return tokens | {token["content"]: token["id"] for token in listed}


def pieces_by_id(ids: Mapping[str, int]) -> list[str]:
    """Ids may have gaps."""
    if not 0 <= min(ids.values()) <= max(ids.values()) < 2 * len(ids) + 1000:
        raise ValueError("its ids are not those of a vocabulary")
    pieces = [f"<unused {index}>" for index in range(max(ids.values()) + 1)]
    for piece, index in ids.items():
        pieces[index] = piece
    return pieces


def read_vocabulary(path: Path, pieces: list[str] | None = None) -> Vocabulary:
    with reading(path):
        return Vocabulary(path.read_bytes(), pieces)


def check_coverage(vocabulary: Vocabulary, model_file: Path, table_file: Path) -> None:
    """Refuses a table of ids that was made for another SentencePiece model."""
    processor = vocabulary.processor
    frequent = processor.id_to_piece(list(range(min(FREQUENT_PIECES, len(processor)))))
    missing = sum(piece not in vocabulary.ids for piece in frequent)
    if missing > MOST_MISSING * len(frequent):
        raise ModelError(
            f"{table_file} does not cover {model_file.name}: it lacks {missing} of the "
            f"{len(frequent)} most frequent pieces, so the model would translate nonsense"
        )


def usual_code(code: str) -> str:
    """The code that people type: "zho" is "zh", and "cmn_Hant" is "zh-Hant"."""
    code = code.strip()
    is_long_code = len(code) > 2 and langcodes.tag_is_valid(code)
    return langcodes.standardize_tag(code, macro=True) if is_long_code else code


def by_usual_code(ids: Mapping[str, int]) -> dict[str, int]:
    """Of two languages with one usual code, the second keeps the model's own."""
    renamed: dict[str, int] = {}
    for code, index in ids.items():
        renamed[code if usual_code(code) in renamed else usual_code(code)] = index
    return renamed


def convert_tokenizer_json(path: Path) -> ModelProto:
    """The SentencePiece model that `tokenizer.json` was made from, with the same ids.

    Added tokens that follow the last ordinary piece are left out.
    """
    with reading(path):
        tokenizer = read_json(path)
        settings = tokenizer["model"]
        if settings["type"] == "Unigram":
            kind, scored = TrainerSpec.UNIGRAM, [tuple(pair) for pair in settings["vocab"]]
            unknown = scored[settings["unk_id"]][0]
        elif settings["type"] == "BPE":
            kind, scored, unknown = TrainerSpec.BPE, _score_merges(settings), settings["unk_token"]
        else:
            raise NotImplementedError(f"it is a {settings['type']} tokenizer")
        is_special = {token["content"]: token["special"] for token in tokenizer["added_tokens"]}
        while scored[-1][0] in is_special:
            scored.pop()

        model = ModelProto(normalizer_spec=_convert_normalizer(tokenizer))
        model.trainer_spec.model_type, model.trainer_spec.unk_piece = kind, unknown
        model.trainer_spec.byte_fallback = settings.get("byte_fallback", False)
        for piece, score in scored:
            if piece == unknown:
                piece_type = Piece.UNKNOWN
            elif piece in is_special:
                piece_type = Piece.CONTROL if is_special[piece] else Piece.USER_DEFINED
            elif model.trainer_spec.byte_fallback and re.fullmatch("<0x[0-9A-F]{2}>", piece):
                piece_type = Piece.BYTE
            else:
                piece_type = Piece.NORMAL
            model.pieces.add(piece=piece, score=score, type=piece_type)
        return model


def _score_merges(settings: dict[str, Any]) -> list[tuple[str, float]]:
    """SentencePiece has no list of merges: it makes the piece of the highest score first."""
    ranks: dict[str, int] = {}
    for merge in settings["merges"]:
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        ranks.setdefault(left + right, len(ranks))
    return [(piece, -ranks.get(piece, len(ranks))) for piece in pieces_by_id(settings["vocab"])]


def _convert_normalizer(tokenizer: dict[str, Any]) -> NormalizerSpec:
    splitter = tokenizer["pre_tokenizer"] or {}
    splits = {step.get("type"): step for step in splitter.get("pretokenizers", [splitter])}
    if splits.keys() - {"WhitespaceSplit"} != {"Metaspace"}:
        raise NotImplementedError("it does not split text as SentencePiece does")
    spec = NormalizerSpec(name="identity")
    normalizer = tokenizer["normalizer"] or {"normalizers": []}
    for step in normalizer.get("normalizers", [normalizer]):
        if step["type"] == "Precompiled":
            table = base64.b64decode(step["precompiled_charsmap"] or "")
            spec = NormalizerSpec(name="user_defined", precompiled_charsmap=table)
        elif step["type"] == "NFKC":
            rule = SentencePieceNormalizer(rule_name="nfkc").serialized_model_proto()
            spec = ModelProto.FromString(rule).normalizer_spec
        # SentencePiece itself strips spaces and shortens runs of them.
        elif step["type"] != "Strip" and step.get("pattern") != {"Regex": " {2,}"}:
            raise NotImplementedError(f"it normalises text with {step['type']}")
    spec.add_dummy_prefix = splits["Metaspace"].get("prepend_scheme") != "never"
    spec.remove_extra_whitespaces = spec.escape_whitespaces = True
    return spec
