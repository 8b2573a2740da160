"""A checkpoint's vocabularies as the files of one of transformers' tokenizers."""

import base64
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import (  # type: ignore[attr-defined]
    ModelProto,
    TrainerSpec,
)

from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.importers.m2m_100 import M2M_LANGUAGES, SENTENCEPIECE_FILE
from tsuyaku_export.importers.tokenizers import Piece
from tsuyaku_export.vocabulary import WORD_START, Vocabulary

Files = dict[str, Any]  # by name: bytes, or what to write as JSON


def for_marian(checkpoint: Checkpoint, size: int, *, pad_last: bool = True) -> Files:
    """MarianTokenizer runs SentencePiece itself, so it suits any vocabulary."""
    config = checkpoint.config
    source, target = checkpoint.source_vocabulary, checkpoint.target_vocabulary

    def table(vocabulary: Vocabulary) -> dict[str, int]:
        pieces = [f"<unused {index}>" for index in range(size)]
        for index, piece in enumerate(vocabulary.pieces[:size]):
            pieces[index] = pieces[index] if pad_last and piece == "<pad>" else piece
        if pad_last:
            pieces[-1] = "<pad>"
        return {piece: index for index, piece in enumerate(pieces)}

    tables = table(source), table(target)
    separate = tables[0] != tables[1]
    settings = {
        "tokenizer_class": "MarianTokenizer",
        "source_lang": "+".join(dict.fromkeys(pair.source for pair in config.language_pairs)),
        "target_lang": "+".join(dict.fromkeys(pair.target for pair in config.language_pairs)),
        "separate_vocabs": separate,
        "eos_token": target.pieces[config.tokens.target_end],
        "unk_token": target.pieces[target.unknown_id],
        "pad_token": "<pad>" if pad_last else target.pieces[config.tokens.target_start],
        "clean_up_tokenization_spaces": False,
    }
    return {
        "tokenizer_config.json": settings,
        "source.spm": source.sentencepiece_model,
        "target.spm": target.sentencepiece_model,
        "vocab.json": tables[0],
    } | ({"target_vocab.json": tables[1]} if separate else {})


def for_t5(checkpoint: Checkpoint) -> Files:
    vocabulary = checkpoint.source_vocabulary
    files: Files = {"spiece.model": vocabulary.sentencepiece_model}
    trained = ModelProto.FromString(vocabulary.sentencepiece_model).trainer_spec
    # transformers' T5Tokenizer assumes all of this, and misreads any other vocabulary.
    is_t5s_own = trained.model_type == TrainerSpec.UNIGRAM and not trained.byte_fallback
    if is_t5s_own and list(vocabulary.pieces[:3]) == ["<pad>", "</s>", "<unk>"]:
        spare = checkpoint.config.architecture.source_vocabulary_size - len(vocabulary)
        settings = {"tokenizer_class": "T5Tokenizer", "extra_ids": min(100, spare)}
        return files | {"tokenizer_config.json": settings}
    return files | for_marian(checkpoint, len(vocabulary), pad_last=False)


def for_m2m_100(checkpoint: Checkpoint) -> Files:
    vocabulary = checkpoint.source_vocabulary
    ids = sorted(language.prefix[0] for language in checkpoint.config.source_languages)
    if not vocabulary.renumbered_pieces:
        return _for_nllb(vocabulary, [vocabulary.pieces[index] for index in ids])
    codes = [vocabulary.pieces[index].strip("_") for index in ids]
    [listing] = [name for name, listed in M2M_LANGUAGES.items() if listed.split() == codes]
    settings = {
        "tokenizer_class": "M2M100Tokenizer",
        "language_codes": listing,
        "num_madeup_words": checkpoint.config.architecture.source_vocabulary_size - len(vocabulary),
        "added_tokens_decoder": {
            index: {"content": vocabulary.pieces[index], "special": True} for index in ids
        },
    }
    return {
        "tokenizer_config.json": settings,
        SENTENCEPIECE_FILE: vocabulary.sentencepiece_model,
        "vocab.json": {piece: index for index, piece in enumerate(vocabulary.pieces[: ids[0]])},
    }


def _for_nllb(vocabulary: Vocabulary, languages: list[str]) -> Files:
    model = ModelProto.FromString(vocabulary.sentencepiece_model)
    scores = {piece.piece: piece.score for piece in model.pieces if piece.type == Piece.NORMAL}
    merges = [
        [piece[:cut], piece[cut:]]
        for piece in sorted(scores, key=lambda piece: -scores[piece])
        for cut in range(1, len(piece))
        if piece[:cut] in scores and piece[cut:] in scores
    ]
    normalizers: list[Any] = [{"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}]
    if table := model.normalizer_spec.precompiled_charsmap:
        encoded = base64.b64encode(table).decode()
        normalizers.insert(0, {"type": "Precompiled", "precompiled_charsmap": encoded})
    spaces = {"type": "Metaspace", "replacement": WORD_START, "prepend_scheme": "always"}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": piece.piece, "special": True, **flags}
            for index, piece in enumerate(model.pieces)
            if piece.type != Piece.NORMAL
        ],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": spaces,
        "post_processor": None,
        "decoder": spaces,
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "fuse_unk": True,
            "vocab": vocabulary.ids,
            "merges": merges,
        },
    }
    settings = {"tokenizer_class": "NllbTokenizer", "additional_special_tokens": languages}
    return {"tokenizer.json": tokenizer, "tokenizer_config.json": settings}
