"""Learns the vocabulary that both languages share."""

import io
import re
from collections.abc import Iterable

from sentencepiece import SentencePieceTrainer

from tsuyaku_export.checkpoint import SpecialTokens
from tsuyaku_export.vocabulary import Vocabulary
from tsuyaku_training.errors import CorpusError
from tsuyaku_training.recipes.settings import VocabularySettings

BOS, EOS = 1, 2
SPECIAL_TOKENS = SpecialTokens(source_end=EOS, target_start=BOS, target_end=EOS, banned=(BOS,))


def learn_vocabulary(sentences: Iterable[str], settings: VocabularySettings) -> Vocabulary:
    """Any text survives a round trip through it: nothing is normalised, and nothing is unknown."""
    model = io.BytesIO()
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
            bos_id=BOS,
            eos_id=EOS,
            minloglevel=2,
        )
    except (RuntimeError, ValueError) as error:
        if needed := re.search(r"smaller than required_chars. \d+ vs (\d+)", str(error)):
            reason = f"its characters alone need a vocabulary.size of {needed[1]}"
        else:
            reason = str(error)
        raise CorpusError(f"no vocabulary can be learned from this text: {reason}") from error
    return Vocabulary(model.getvalue())
