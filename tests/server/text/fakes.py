"""Translators around engines whose output a test decides. All else is real."""

import random
import string
from concurrent.futures import Future
from functools import cache

import numpy as np

from tests.support.models import (
    END,
    PAD,
    START,
    UNKNOWN,
    sentences,
    tiny_checkpoint,
    train_sentencepiece,
)
from tsuyaku.engine.jobs import Hypothesis
from tsuyaku.loading.model import Model
from tsuyaku.text.alignment import token_ends
from tsuyaku.translator import Translator
from tsuyaku_export.vocabulary import Vocabulary

# Like T5's, it lacks { } < ~ ^ \ and `.
CHARACTERS = string.ascii_letters + string.digits + "!\"#$%&'()*+,-./:;=>?@[]_|äöüßé"
CHARACTERS += "雨です。「行く」と聞いたは、引き出しを開けて犬"


@cache
def vocabulary():
    texts = [*sentences(300), " ".join(CHARACTERS)]
    return Vocabulary(
        train_sentencepiece(texts, 260, pad_id=PAD, unk_id=UNKNOWN, bos_id=START, eos_id=END)
    )


class FakeEngine:
    """Answers each job with `write(text, job)`, and attends along the diagonal."""

    def __init__(self, write, log_probability=-0.1, ended=True):
        self.write, self.log_probability, self.ended = write, log_probability, ended
        self.jobs = []

    @property
    def inputs(self):
        return [vocabulary().decode(job.source[:-1]) for job in self.jobs]

    def submit(self, jobs, progress=None, caller=None):
        self.jobs += jobs
        future = Future()
        future.set_result([[self._hypothesis(job)] for job in jobs])
        return future

    def _hypothesis(self, job):
        assert UNKNOWN not in job.source
        tokens = vocabulary().encode(self.write(vocabulary().decode(job.source[:-1]), job))
        tokens = [token for token in tokens if token != UNKNOWN]
        # By the share of its text that each token covers.
        target, source = (
            np.array([0, *token_ends(vocabulary(), each)]) for each in (tokens, job.source)
        )
        target, source = target / max(target[-1], 1), source / source[-1]
        overlap = np.minimum.outer(target[1:], source[1:]) - np.maximum.outer(
            target[:-1], source[:-1]
        )
        attention = np.maximum(overlap, 0) / np.maximum(np.diff(target), 1e-9)[:, None]
        total = self.log_probability * (len(tokens) + 1)
        return Hypothesis(
            tokens, total, total, self.ended, attention if job.options.attention else None
        )

    def close(self):
        pass


@cache
def _config(pairs):
    return tiny_checkpoint(language_pairs=pairs).config


def fake_translator(write, pairs=(("en", "de"),), **settings):
    engine = FakeEngine(write, **settings)
    return Translator(
        Model("fake", _config(pairs), vocabulary(), vocabulary(), "cpu", "fp32", engine)
    )


def copying(**settings):
    return fake_translator(lambda text, _: text, **settings)


def shouting(**settings):
    """Capitals show what has been through the model."""
    return fake_translator(lambda text, _: text.upper(), **settings)


def scripted(script, **settings):
    """Copies any sentence that the script does not have."""
    return fake_translator(lambda text, _: script.get(text, text), **settings)


def noisy(seed):
    """Ignores its guide, and loses, repeats and shuffles stand-ins among other words."""
    generator = random.Random(seed)

    def write(text, _):
        words = [*text.split(), "Haus", "X1", "X2", "27", ",", ".", "&", ">", '"', "'", "-"]
        return " ".join(generator.choices(words, k=generator.randint(0, 12)))

    return fake_translator(write)


def translate(translator, text, **options):
    [translation] = translator.translate([text], **options)
    return translation.text


def model_inputs(text, pairs=(("en", "de"),), **options):
    translator = copying(pairs=pairs)
    translator.translate([text], **options)
    return translator.engine.inputs
