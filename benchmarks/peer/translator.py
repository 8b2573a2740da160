"""CTranslate2 int8, from text to text, at the fastest settings that we found for it."""

import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import sentencex

from tsuyaku_export.checkpoint import LanguagePair, read_config, read_vocabularies

BATCH_SENTENCES = 32


class Peer:
    def __init__(self, bundle: Path, converted: Path, pair: LanguagePair, cores: int) -> None:
        # Its converters import these where they are installed, which would count as its memory.
        for name in ("torch", "transformers"):
            sys.modules.setdefault(name, None)
        import ctranslate2

        self._config, self._pair = read_config(bundle), pair
        self._source, self._target = read_vocabularies(bundle)
        self._translator = ctranslate2.Translator(
            str(converted), compute_type="int8", inter_threads=cores, intra_threads=1
        )

    def translate(
        self, texts: Sequence[str], *, beam_size: int = 4, split_sentences: bool = False
    ) -> list[str]:
        parts = [
            sentencex.segment(self._pair.source, text) if split_sentences else [text]
            for text in texts
        ]
        results = self._translator.translate_batch(
            [self._source_tokens(part) for text in parts for part in text],
            max_batch_size=BATCH_SENTENCES,
            beam_size=beam_size,
            length_penalty=self._config.search.length_penalty,
            disable_unk=True,
        )
        # Ids past the vocabulary are T5's sentinels, which have no text.
        size = len(self._target)
        targets = ([i for i in map(int, result.hypotheses[0]) if i < size] for result in results)
        sentences = map(self._target.decode, targets)
        return [" ".join(islice(sentences, len(text))) for text in parts]

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        results = self._translator.score_batch(
            list(map(self._source_tokens, sources)),
            [list(map(str, self._target.encode(target))) for target in targets],
            max_batch_size=BATCH_SENTENCES,
        )
        return [sum(result.log_probs) for result in results]

    def _source_tokens(self, text: str) -> list[str]:
        ids = (*self._pair.prefix, *self._source.encode(text), self._config.tokens.source_end)
        return list(map(str, ids))
