"""What Hypothesis draws: architectures, weights, sentences and paddings."""

from dataclasses import dataclass, replace

from hypothesis import settings
from hypothesis import strategies as st

from tests.support.models import END, START, tiny_checkpoint
from tsuyaku_export.architecture import Architecture

VOCABULARY_SIZE = 12

# For tests that build graphs for each example, and run once for each implementation.
costly = settings(max_examples=settings().max_examples * 2 // 5)

seeds = st.integers(0, 2**16)
tokens = st.integers(END + 1, VOCABULARY_SIZE - 1)
stacks = st.sampled_from(["encoder", "decoder"])
NEED_EVEN_SIZE = ["sinusoidal_marian", "sinusoidal_fairseq"]
WITH_POSITIONS = ["sinusoidal", "sinusoidal_halves", *NEED_EVEN_SIZE, "relative"]


def sentences(shortest=1, longest=20):
    """The length is drawn first: lists would seldom pass the 16 tokens where caches grow."""
    lengths = st.integers(shortest, longest)
    return lengths.flatmap(lambda length: st.lists(tokens, min_size=length, max_size=length))


def batches(smallest=1, largest=4):
    """Sources, and targets that begin with the start token."""
    pairs = st.tuples(sentences(), sentences(0, 6).map(lambda rest: [START, *rest]))
    return st.lists(pairs, min_size=smallest, max_size=largest).map(
        lambda batch: ([source for source, _ in batch], [target for _, target in batch])
    )


@st.composite
def architectures(draw, **fixed):
    """Every combination of the options. A keyword fixes a field, or gives its strategy."""
    choices = {
        "source_vocabulary_size": VOCABULARY_SIZE,
        "target_vocabulary_size": VOCABULARY_SIZE,
        # A norm over fewer numbers would now and then magnify rounding a hundredfold.
        "model_size": st.integers(8, 24),
        "feed_forward_size": st.integers(1, 32),
        "heads": st.sampled_from([2, 3, 4, 1]),
        "encoder_layers": st.integers(1, 4),
        "decoder_layers": st.integers(1, 4),
        "norm": st.sampled_from(["layer", "rms"]),
        "norm_epsilon": st.sampled_from([1e-5, 1e-6, 0.1]),
        "activation": st.sampled_from(["relu", "gelu", "gelu_tanh", "swish"]),
        "positions": st.sampled_from([*WITH_POSITIONS, "none"]),
        "autoregression": st.sampled_from(["self_attention", "ssru"]),
        "relative_buckets": st.integers(4, 12),
        "relative_max_distance": st.integers(7, 24),
    }
    for name, field in Architecture.model_fields.items():
        if field.annotation is bool:  # so that examples shrink towards the paper's model
            choices[name] = st.sampled_from([field.default, not field.default])
    fields = {
        name: draw(choice) if isinstance(choice, st.SearchStrategy) else choice
        for name, choice in (choices | fixed).items()
    }
    fields.setdefault("alignment_head", draw(st.none() | st.integers(0, fields["heads"] - 1)))
    if fields["positions"] == "relative" and fields["autoregression"] == "ssru":  # cannot be had
        fields |= (
            {"positions": "none"}
            if "autoregression" in fixed
            else {"autoregression": "self_attention"}
        )
    if fields["positions"] in NEED_EVEN_SIZE:
        fields["model_size"] += fields["model_size"] % 2
    if fields["model_size"] % fields["heads"]:
        fields["attention_size"] = fields["heads"] * draw(st.integers(1, 8))
    return Architecture(**fields)


@dataclass(frozen=True)
class RandomModel:
    """Stands for a checkpoint, and reads well in the report of a failure."""

    architecture: Architecture
    seed: int

    @property
    def checkpoint(self):
        return tiny_checkpoint(self.seed, **self.architecture.model_dump())


def models(**fixed):
    return st.builds(RandomModel, architectures(**fixed), seeds)


def changed(checkpoint, ending, change):
    """With `change` applied to each weight whose name has that ending."""
    weights = checkpoint.weights
    changes = {name: change(weights[name]) for name in weights if name.endswith(ending)}
    assert changes
    return replace(checkpoint, weights=weights | changes)
