"""Models with seeded random weights, which cost as much time as trained ones."""

import io

import numpy as np
from sentencepiece import SentencePieceTrainer

from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import Checkpoint, LanguagePair, ModelConfig, SpecialTokens, Weights
from tsuyaku_export.vocabulary import Vocabulary

START, END = 1, 2  # after the unknown token
NLLB_600M = {
    "model_size": 1024,
    "feed_forward_size": 4096,
    "heads": 16,
    "encoder_layers": 12,
    "decoder_layers": 12,
    "pre_norm": True,
    "activation": "relu",
    "logits_bias": False,
}


def random_weights(architecture: Architecture, seed: int) -> Weights:
    """Of sizes at which attention is neither flat nor saturated, and outputs depend on inputs."""
    generator = np.random.default_rng(seed)
    weights = {}
    for name, shape in architecture.weight_shapes().items():
        values = generator.standard_normal(shape, np.float32)
        if name.endswith("norm.weight"):
            values = 1 + 0.1 * values
        elif len(shape) == 1:
            values *= 0.1
        elif name == "output.weight":
            values *= shape[1] ** -0.5 / architecture.output_scale
        elif "embedding" in name:
            values /= architecture.embedding_scale
        elif "relative_bias" not in name:
            values *= shape[1] ** -0.5
        if name.endswith("query.weight"):
            values *= architecture.head_size**-0.5 / architecture.score_scale
        weights[name] = values
    return weights


def seeded_marian(vocabulary_size: int, **overrides: object) -> Checkpoint:
    """OPUS-MT's shape, the paper's base size. It never ends a sentence, so lengths are forced."""
    sizes = dict.fromkeys(["source_vocabulary_size", "target_vocabulary_size"], vocabulary_size)
    marian = {"activation": "swish", "positions": "sinusoidal_halves", "logits_bias": True}
    architecture = Architecture.model_validate(sizes | marian | overrides)
    weights = random_weights(architecture, seed=0)
    if architecture.logits_bias:  # without one, EOS is still too unlikely in a large vocabulary
        weights["logits_bias"][END] = -1000
    config = ModelConfig(
        architecture=architecture,
        language_pairs=(LanguagePair(source="xx", target="yy"),),
        tokens=SpecialTokens(source_end=END, target_start=START, target_end=END),
    )
    model = io.BytesIO()  # a checkpoint must have one, though only ids are used
    SentencePieceTrainer.train(
        sentence_iterator=iter(["a"]), model_writer=model, model_type="char", minloglevel=2
    )
    vocabulary = Vocabulary(model.getvalue())
    return Checkpoint(config, vocabulary, vocabulary, weights)


def forced_jobs(count: int, vocabulary_size: int, options: SearchOptions) -> list[Job]:
    """Sources of 16, 24 and 32 random tokens, each to get a target of its own length."""
    generator = np.random.default_rng(0)
    return [
        Job([*generator.integers(3, vocabulary_size, n - 1).tolist(), END], options, max_length=n)
        for n in np.resize([16, 24, 32], count).tolist()
    ]
