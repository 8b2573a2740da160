"""The usual loop around torch.nn.Transformer, in fp32, on batches sorted by length."""

import random
import sys
import time
from itertools import cycle
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from benchmarks import training as shared
from tsuyaku_training.model.positions import sinusoids

PAD, START, END = range(3)


def read_batches(folder: Path) -> list[list[tuple[Tensor, Tensor]]]:
    pieces = (folder / "pieces").read_text("utf-8").split()
    ids = {piece: index for index, piece in enumerate(pieces, start=3)}
    sources, targets = (
        [[ids[piece] for piece in line.split()] for line in path.read_text("utf-8").splitlines()]
        for path in (folder / "train.en", folder / "train.de")
    )
    batches: list[list[tuple[Tensor, Tensor]]] = [[]]
    pairs = sorted(zip(sources, targets, strict=True), key=lambda p: (len(p[1]), len(p[0])))
    for source, target in pairs:
        if (len(batches[-1]) + 1) * (len(target) + 1) > shared.BATCH_TOKENS:
            batches.append([])
        batches[-1].append((torch.tensor([*source, END]), torch.tensor([START, *target, END])))
    random.Random(0).shuffle(batches)
    return batches


def main(folder: Path) -> None:
    embedding = nn.Embedding(shared.VOCABULARY, shared.SIZE)
    nn.init.normal_(embedding.weight, std=shared.SIZE**-0.5)
    shape = (shared.SIZE, shared.HEADS, shared.LAYERS, shared.LAYERS, shared.HIDDEN)
    transformer = nn.Transformer(*shape, shared.DROPOUT, batch_first=True)
    for module in transformer.modules():  # as in the paper, only on each sublayer's output
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = 0
        elif isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
            module.dropout.p = 0
    positions = sinusoids(shared.MAX_LENGTH + 1, shared.SIZE)
    optimizer = torch.optim.Adam([embedding.weight, *transformer.parameters()], 1e-4, (0.9, 0.98))

    def embed(tokens: Tensor) -> Tensor:
        x = embedding(tokens) * shared.SIZE**0.5 + positions[: tokens.shape[1]]
        return nn.functional.dropout(x, shared.DROPOUT)

    batches = read_batches(folder)
    tokens, started = 0, time.perf_counter()
    for step, batch in enumerate(cycle(batches), start=1):
        source, target = (pad_sequence(side, batch_first=True) for side in zip(*batch, strict=True))
        states = transformer(
            embed(source),
            embed(target[:, :-1]),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.shape[1] - 1),
            src_key_padding_mask=source == PAD,
            memory_key_padding_mask=source == PAD,
        )
        logits, labels = (states @ embedding.weight.T).flatten(0, 1), target[:, 1:].flatten()
        nn.functional.cross_entropy(
            logits, labels, ignore_index=PAD, label_smoothing=0.1
        ).backward()
        optimizer.step()
        optimizer.zero_grad()
        tokens += int((labels != PAD).sum())
        if step % shared.STEPS_A_REPORT == 0:
            print(f"{tokens / (time.perf_counter() - started):.0f} tokens/s", flush=True)
            tokens, started = 0, time.perf_counter()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
