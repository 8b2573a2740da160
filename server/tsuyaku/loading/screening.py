"""Calibrates a screen for the output layer with no corpus, and keeps it only if it loses nothing.

The decoder's states come from translating strings of random pieces, much of which a model copies.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tsuyaku.engine.cpu.output_layer import OutputLayer
from tsuyaku.engine.cpu.runner import PackedRunner
from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.jobs import Floats, Integers, Job, SearchOptions
from tsuyaku.engine.runtime import Graphs, Session, cpu_session
from tsuyaku.loading.trials import Trial, random_sources
from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.graphs.cpu.screen import Screen, build_screen
from tsuyaku_export.graphs.cpu.screen_fitting import RANK_SHARES, fit_screen
from tsuyaku_export.graphs.output_layer import OutputLayerBuilder
from tsuyaku_export.target import Target

MIN_OUTPUT_WEIGHTS = 2**22  # a smaller layer costs no more than choosing its finalists
SEVEN_BIT_COST = 4  # how many times as long a product takes on a processor without VNNI
MAX_TARGET_LANGUAGES = 4  # they share one head

FITTING_SENTENCES, CHECKING_SENTENCES = 768, 256
SOURCE_TOKENS, TARGET_TOKENS = (1, 6), 10
BATCH_SENTENCES = 128
# Short sources of rare pieces bring out the most of the tail. This share is drawn evenly.
RARE_SHARE = 0.6

CHECKED_CANDIDATES = 4
MAX_LOST_SHARE = 0.02  # of the probability that the whole layer's best candidates have in the tail
MIN_TAIL_PROBABILITY = 15.0  # summed over the states; with less, the check would prove nothing


class ScreenCheck(NamedTuple):
    tail_probability: float
    lost_probability: float
    log_coverage: float

    @property
    def passed(self) -> bool:
        return (
            self.tail_probability >= MIN_TAIL_PROBABILITY
            and self.lost_probability <= MAX_LOST_SHARE * self.tail_probability
        )


def calibrate_screen(checkpoint: Checkpoint, target: Target, graphs: Graphs) -> Screen | None:
    """The cheapest that passes its check. None where none does, or a screen would not pay."""
    config, architecture = checkpoint.config, checkpoint.config.architecture
    languages = {pair.target for pair in config.language_pairs}
    weights = architecture.target_vocabulary_size * architecture.model_size
    if (
        target.precision != "int8"
        or not 1 <= len(languages) <= MAX_TARGET_LANGUAGES
        or weights * (SEVEN_BIT_COST if target.seven_bit else 1) < MIN_OUTPUT_WEIGHTS
    ):
        return None
    sessions = CpuSessions.open(graphs)
    states = sample_states(checkpoint, sessions, FITTING_SENTENCES, seed=0)
    for rank_share in RANK_SHARES:
        screen = fit_screen(OutputLayerBuilder(checkpoint, target), states, rank_share)
        session = cpu_session(build_screen(checkpoint, target, screen).SerializeToString())
        screened = sessions._replace(output_layer=sessions.output_layer._replace(screen=session))
        check = check_screen(checkpoint, screened, screen.head_tokens)
        if check.passed:
            return replace(screen, log_coverage=check.log_coverage)
    return None


def check_screen(
    checkpoint: Checkpoint, sessions: CpuSessions, head_tokens: Integers
) -> ScreenCheck:
    """Compares the screen's best candidates with the whole layer's, on states new to the screen."""
    states = sample_states(checkpoint, sessions, CHECKING_SENTENCES, seed=1)
    no_tokens = np.zeros((len(states), 0), np.int64)
    whole, screened = (
        sessions.output_layer.best_tokens(
            states, CHECKED_CANDIDATES, no_tokens, np.full(len(states), flag)
        )
        for flag in (False, True)
    )
    probabilities = np.exp(whole.log_probabilities)
    in_tail = ~np.isin(whole.tokens, head_tokens)
    found = (whole.tokens[:, :, None] == screened.tokens[:, None, :]).any(axis=2)
    return ScreenCheck(
        tail_probability=float(probabilities[in_tail].sum()),
        lost_probability=float(probabilities[in_tail & ~found].sum()),
        log_coverage=float(np.median((whole.log_probabilities - screened.log_probabilities)[:, 0])),
    )


def sample_states(
    checkpoint: Checkpoint, sessions: CpuSessions, sentences: int, seed: int
) -> Floats:
    """[steps, D], from greedy searches in each of the model's language pairs."""
    config, recorder = checkpoint.config, _StateRecorder(sessions.output_layer.whole)
    runner = PackedRunner(sessions._replace(output_layer=OutputLayer(recorder)))
    trial = Trial(runner, config, checkpoint.target_vocabulary.unknown_id)
    jobs = []
    vocabulary = checkpoint.source_vocabulary
    sources = random_sources(vocabulary, sentences, SOURCE_TOKENS, RARE_SHARE, seed)
    for index, source in enumerate(sources):
        pair = config.language_pairs[index % len(config.language_pairs)]
        framed = config.frame_source(pair, source)
        jobs.append(Job(framed, SearchOptions(1), None, TARGET_TOKENS, pair.language_token))
    for start in range(0, len(jobs), BATCH_SENTENCES):
        trial.run(jobs[start : start + BATCH_SENTENCES])
    return np.concatenate(recorder.states)


class _StateRecorder:
    """Stands in for the output layer's session, and keeps the states that it is given."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.states: list[Floats] = []

    def run(self, names: list[str], inputs: dict[str, Any]) -> Any:
        self.states.append(inputs["states"].copy())
        return self._session.run(names, inputs)
