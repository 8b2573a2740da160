"""Scores weights as they would be served: exported, and searched by the real engine."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from sacrebleu.metrics.bleu import BLEU

from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.loading.model import model_from_checkpoint
from tsuyaku.text.languages import bleu_tokenizer
from tsuyaku_export.checkpoint import MAX_SOURCE_TOKENS, Checkpoint
from tsuyaku_training.data.corpus import Pair
from tsuyaku_training.data.preparation import PairEncoder
from tsuyaku_training.errors import CorpusError
from tsuyaku_training.recipes.settings import Recipe


@dataclass(frozen=True)
class Scores:
    bleu: float
    loss: float  # of a target token, without smoothing


class Validator:
    def __init__(self, recipe: Recipe, start: Checkpoint, pairs: Sequence[Pair]) -> None:
        encoder = PairEncoder(start, recipe.data)
        self.language_token = encoder.languages.language_token
        self.pairs, references = [], []
        for source_text, target_text in pairs:
            source, target = encoder.source(source_text), encoder.target(target_text)
            if max(len(source), len(target)) <= MAX_SOURCE_TOKENS:
                # The engine adds the language token and EOS itself.
                self.pairs.append((source, target[len(encoder.forced_tokens) : -1]))
                references.append(target_text)
        if not self.pairs:
            raise CorpusError(f"every validation pair is longer than {MAX_SOURCE_TOKENS} tokens")
        tokenizer = recipe.validation.bleu_tokenizer or bleu_tokenizer(references)
        self.bleu = BLEU(tokenize=tokenizer, force=True, references=[references])

    def score(self, checkpoint: Checkpoint, device: str) -> Scores:
        search = checkpoint.config.search
        options = SearchOptions(search.beam_size, search.length_penalty)
        threads = torch.get_num_threads()
        with model_from_checkpoint(checkpoint, device=device, threads=threads) as model:
            engine, token = model.engine, self.language_token
            jobs = [Job(source, options, language_token=token) for source, _ in self.pairs]
            found = engine.submit(jobs).result()
            forced = engine.score(self.pairs, search.length_penalty, language_token=token).result()
        texts = [checkpoint.target_vocabulary.decode(best.tokens) for best, *_ in found]
        tokens = sum(len(target) + 1 for _, target in self.pairs)
        loss = -sum(each.log_probability for [each] in forced) / tokens
        return Scores(self.bleu.corpus_score(texts, None).score, loss)
