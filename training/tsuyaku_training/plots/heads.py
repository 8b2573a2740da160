"""A sentence's attention weights, with a panel for each layer and head."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.errors import InvalidRequestError
from tsuyaku.loading.model import open_model
from tsuyaku.loading.sources import locate
from tsuyaku.pipeline.model_set import resolve_pair
from tsuyaku_export.importers import read_source
from tsuyaku_training.model.transformer import Transformer, recorded_attention

MAX_TOKENS = 64  # of a side; more would not be legible
TOKEN_INCHES = 0.16
TITLE_CHARACTERS_AN_INCH = 9

# The stack and the sublayer of each kind, and what its picture shows.
KINDS = {
    "encoder": ("encoder", "self_attention", "each source token (row) looks at the source"),
    "decoder": ("decoder", "self_attention", "each target token (row) looks at those before it"),
    "cross": ("decoder", "cross_attention", "where the model looks as it writes each token (row)"),
}


@dataclass(frozen=True)
class Example:
    title: str
    source: list[str]
    target: list[str]  # from the start token to the last token written
    weights: dict[str, NDArray[Any]]  # [H, T, S], named as by recorded_attention


def translate(
    name: str | None, text: str, source_language: str | None, target_language: str | None
) -> Example:
    """The engine translates, and a teacher-forced pass in PyTorch records every head."""
    checkpoint = read_source(locate(name))
    config = checkpoint.config
    languages = resolve_pair(config, source_language, target_language)
    tokens = checkpoint.source_vocabulary.encode(text)
    if not 1 <= len(tokens) <= MAX_TOKENS:
        raise InvalidRequestError(
            f"the sentence has {len(tokens)} tokens; a picture takes 1 to {MAX_TOKENS}"
        )
    source = config.frame_source(languages, tokens)
    options = SearchOptions(config.search.beam_size, config.search.length_penalty)
    with open_model(name, device="cpu", threads=1) as model:
        job = Job(source, options, language_token=languages.language_token)
        [[best]] = model.engine.submit([job]).result()
    forced = [] if job.language_token is None else [job.language_token]
    eos = [config.tokens.target_end] if best.ended else []
    target = [config.tokens.target_start, *forced, *best.tokens, *eos]

    network = Transformer.from_checkpoint(checkpoint)
    with torch.no_grad(), recorded_attention(network) as weights:
        network(torch.tensor([source]), torch.tensor([target[:-1]]))
    return Example(
        f"{text}  →  {checkpoint.target_vocabulary.decode(best.tokens)}",
        [checkpoint.source_vocabulary.pieces[token] for token in source],
        [checkpoint.target_vocabulary.pieces[token] for token in target],
        {sublayer: tensor[0].numpy() for sublayer, tensor in weights.items()},
    )


def draw(figure: Figure, example: Example, kind: str, layers: Sequence[int] | None) -> None:
    stack, sublayer, caption = KINDS[kind]
    weights = [
        heads
        for name, heads in example.weights.items()
        if name.startswith(stack) and name.endswith(sublayer)
    ]
    layers = layers or range(1, len(weights) + 1)
    if not all(1 <= layer <= len(weights) for layer in layers):
        raise InvalidRequestError(f"the {stack} has layers 1 to {len(weights)}")
    rows, columns = {
        "encoder": (example.source, example.source),
        "decoder": (example.target[:-1], example.target[:-1]),
        "cross": (example.target[1:], example.source),
    }[kind]

    head_count = len(weights[0])
    figure.set_size_inches(
        max(7, 1.8 + head_count * (0.1 + TOKEN_INCHES * len(columns))),
        1.6 + len(layers) * (0.3 + TOKEN_INCHES * len(rows)),
    )
    grid = figure.subplots(len(layers), head_count, squeeze=False)
    for line, layer in zip(grid, layers, strict=True):
        for head, axes in enumerate(line):
            image = axes.imshow(weights[layer - 1][head], "Blues", vmin=0, vmax=1, aspect="auto")
            axes.set_title(f"layer {layer}, head {head + 1}", fontsize=8, pad=3)
            axes.set(xticks=[], yticks=[])
            axes.tick_params(length=0)
            axes.spines[:].set(visible=True, color="lightgrey")
        line[0].set_yticks(range(len(rows)), map(_label, rows))
    for axes in grid[-1]:
        axes.set_xticks(range(len(columns)), map(_label, columns), rotation=90)
    figure.colorbar(image, ax=grid, fraction=0.02, pad=0.01, aspect=30)
    # Matplotlib's own wrapping would read the user's $...$ as a formula.
    title = textwrap.fill(example.title, int(TITLE_CHARACTERS_AN_INCH * figure.get_figwidth()))
    figure.suptitle(f"{title}\n{kind.capitalize()} attention: {caption}")


def _label(piece: str) -> str:
    return piece.lstrip("▁") or "␣"
