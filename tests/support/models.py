"""Small models with seeded random weights."""

import io
import random
from functools import cache

import numpy as np
from sentencepiece import SentencePieceTrainer

from tests.support.seeded import random_weights
from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import Checkpoint, LanguagePair, ModelConfig, SpecialTokens
from tsuyaku_export.vocabulary import Vocabulary

TEXT = """the a red blue small quick house door dog cat fox light water open closed jumps over is
was very lazy der die das rot Haus Tür Hund Katze ist offen Hello World One Two Good morning"""
WORDS = TEXT.split()
PAD, UNKNOWN, START, END = range(4)
TINY = {"model_size": 32, "feed_forward_size": 48, "heads": 2}
TINY |= {"encoder_layers": 2, "decoder_layers": 2}
T5_LIKE = {
    "pre_norm": True,
    "norm": "rms",
    "biases": False,
    "positions": "relative",
    "scale_scores": False,
    "scale_embeddings": False,
    "scale_output": True,
}
MARIAN_LIKE = {"activation": "swish", "positions": "sinusoidal_halves", "logits_bias": True}
FIREFOX_LIKE = {
    "autoregression": "ssru",
    "zero_start": True,
    "alignment_head": 0,
    "positions": "sinusoidal_marian",
    "norm_epsilon": 1e-6,
    "logits_bias": True,
}
FAMILIES = {"paper": {}, "marian": MARIAN_LIKE, "t5": T5_LIKE, "firefox": FIREFOX_LIKE}


def sentences(count, seed=0, longest=12):
    generator = random.Random(seed)
    return [
        " ".join(generator.choices(WORDS, k=generator.randint(1, longest)))
        + generator.choice(".!?")
        for _ in range(count)
    ]


def train_sentencepiece(texts, size, **settings):
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=size,
        model_type="bpe",
        character_coverage=1.0,
        minloglevel=2,
        num_threads=1,
        **settings,
    )
    return model.getvalue()


@cache
def tiny_vocabulary():
    ids = {"pad_id": PAD, "unk_id": UNKNOWN, "bos_id": START, "eos_id": END}
    return Vocabulary(train_sentencepiece(sentences(300), 120, **ids))


def tiny_checkpoint(seed=0, language_pairs=(("en", "de"),), **overrides):
    vocabulary = tiny_vocabulary()
    sizes = dict.fromkeys(["source_vocabulary_size", "target_vocabulary_size"], len(vocabulary))
    architecture = Architecture(**(sizes | TINY | overrides))
    config = ModelConfig(
        label_smoothing=0.0,
        architecture=architecture,
        language_pairs=[
            pair if isinstance(pair, LanguagePair) else LanguagePair(source=pair[0], target=pair[1])
            for pair in language_pairs
        ],
        tokens=SpecialTokens(
            source_end=END, target_start=START, target_end=END, banned=(PAD, START)
        ),
    )
    return Checkpoint(config, vocabulary, vocabulary, random_weights(architecture, seed))


def biased_checkpoint(logits_bias):
    """Loves or shuns some tokens by more than any rounding can undo."""
    checkpoint = tiny_checkpoint(logits_bias=True)
    checkpoint.weights["logits_bias"][list(logits_bias)] = list(logits_bias.values())
    return checkpoint


def random_sources(count, seed=0, longest=12):
    generator = np.random.default_rng(seed)
    lengths = generator.integers(1, longest, count)
    return [[*generator.integers(4, len(tiny_vocabulary()), n).tolist(), END] for n in lengths]
