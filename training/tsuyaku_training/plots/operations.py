"""The shape of the tensor after each operation, recorded from the PyTorch model."""

from functools import partial
from typing import Any, NamedTuple

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor, nn

from tsuyaku_export.architecture import Architecture
from tsuyaku_training.model.dropout import Dropout
from tsuyaku_training.model.transformer import AttentionWeights, Transformer

BASE_MODEL = Architecture(source_vocabulary_size=37_000, target_vocabulary_size=37_000)
SENTENCES, SOURCE_TOKENS, TARGET_TOKENS = 2, 7, 5
COLOURS = {"self_attention": "#dbe9f6", "cross_attention": "#fde5cc", "feed_forward": "#dff0d8"}


class Operation(NamedTuple):
    sublayer: str  # empty outside the layers
    name: str
    shape: tuple[int, ...]


def trace(architecture: Architecture) -> dict[str, list[Operation]]:
    """The operations of the encoder and of the decoder, with one layer of each."""
    with torch.device("meta"):  # shapes, but no arithmetic
        model = Transformer(
            architecture.model_copy(update={"encoder_layers": 1, "decoder_layers": 1})
        )
        source = torch.zeros(SENTENCES, SOURCE_TOKENS, dtype=torch.long)
        target = torch.zeros(SENTENCES, TARGET_TOKENS, dtype=torch.long)
    stacks = {
        "encoder": [Operation("", "source tokens", tuple(source.shape))],
        "decoder": [Operation("", "target tokens", tuple(target.shape))],
    }

    def record(path: str, module: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> None:
        stack, _, name = path.partition(".")
        sublayer, _, name = name.removeprefix("layers.0.").rpartition(".")
        steps = {name: output}
        if isinstance(module, AttentionWeights):
            steps = {"queries, by head": inputs[0], "keys and values, by head": inputs[1]}
            steps["softmax(Q Kᵀ · scale + mask)"] = output
        elif name == "output":
            steps = {"weights × V, heads joined": inputs[0], name: output}
        elif name == "dropout":
            steps = {"embeddings and positions": output}
        elif name.endswith("_norm"):
            sublayer = name.removesuffix("_norm")
            steps = {"norm" if architecture.pre_norm else "add and norm": output}
        stacks[stack] += [Operation(sublayer, k, tuple(v.shape)) for k, v in steps.items()]

    for path, module in model.named_modules():
        is_leaf = not list(module.children())
        inert = isinstance(module, Dropout | nn.Identity | nn.Embedding)
        if module in (model.encoder.dropout, model.decoder.dropout) or (
            "." in path and is_leaf and not inert
        ):
            module.register_forward_hook(partial(record, path))
    logits = model(source, target)
    stacks["decoder"].append(Operation("", "logits", tuple(logits.shape)))
    return stacks


def draw(figure: Figure, architecture: Architecture) -> None:
    stacks = trace(architecture)
    lines = max(map(len, stacks.values()))
    figure.set_size_inches(10, 0.9 + 0.22 * lines)
    depths = architecture.encoder_layers, architecture.decoder_layers
    for axes, name, depth in zip(figure.subplots(1, 2), stacks, depths, strict=True):
        axes.set(xlim=(0, 1), ylim=(lines - 0.5, -0.5))
        axes.set_title(f"{name.capitalize()}: the coloured rows run {depth} times", loc="left")
        _draw_stack(axes, stacks[name])
    figure.suptitle(
        f"{SENTENCES} sentences of {SOURCE_TOKENS} source and {TARGET_TOKENS} target tokens; "
        f"d_model {architecture.model_size}, {architecture.heads} heads of "
        f"{architecture.head_size}, d_ff {architecture.feed_forward_size}"
    )


def _draw_stack(axes: Axes, operations: list[Operation]) -> None:
    axes.set_axis_off()
    previous = ""
    for line, (sublayer, name, shape) in enumerate(operations):
        axes.axhspan(line - 0.46, line + 0.46, color=COLOURS.get(sublayer, "#eeeeee"), linewidth=0)
        if sublayer != previous:
            axes.text(0.01, line, sublayer.replace("_", "-"), va="center", style="italic")
        axes.text(0.26, line, name, va="center")
        axes.text(0.99, line, str(list(shape)), va="center", ha="right", family="monospace")
        previous = sublayer
