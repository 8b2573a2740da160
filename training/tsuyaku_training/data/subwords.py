"""Learns the vocabulary that both languages share."""

import io
import re
from collections.abc import Iterable
from typing import Any

from sentencepiece import SentencePieceTrainer

from tsuyaku_export.checkpoint import SpecialTokens
from tsuyaku_export.vocabulary import Vocabulary
from tsuyaku_training.errors import CorpusError
from tsuyaku_training.recipes.settings import VocabularySettings

IDS_WITH_START = {"unk_id": 0, "bos_id": 1, "eos_id": 2}
MARIAN_IDS = {"eos_id": 0, "unk_id": 1, "bos_id": -1}  # which Firefox's engines take for granted


def special_tokens(vocabulary: Vocabulary) -> SpecialTokens:
    start, end = vocabulary.processor.bos_id(), vocabulary.processor.eos_id()
    if start < 0:
        return SpecialTokens(source_end=end, target_start=end, target_end=end)
    return SpecialTokens(source_end=end, target_start=start, target_end=end, banned=(start,))


def learn_vocabulary(
    sentences: Iterable[str], settings: VocabularySettings, *, start_token: bool = True
) -> Vocabulary:
    """Any text survives a round trip through it: nothing is normalised, and nothing is unknown."""
    model = io.BytesIO()
    special_ids: dict[str, Any] = IDS_WITH_START if start_token else MARIAN_IDS
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type=settings.algorithm,
            vocab_size=settings.size,
            hard_vocab_limit=False,  # a small corpus may not fill it
            character_coverage=settings.character_coverage,
            byte_fallback=True,
            normalization_rule_name="identity",
            split_digits=True,  # so that any number can be copied
            minloglevel=2,
            **special_ids,
        )
    except (RuntimeError, ValueError) as error:
        if needed := re.search(r"smaller than required_chars. \d+ vs (\d+)", str(error)):
            reason = f"its characters alone need a vocabulary.size of {needed[1]}"
        else:
            reason = str(error)
        raise CorpusError(f"no vocabulary can be learned from this text: {reason}") from error
    return Vocabulary(model.getvalue())
