"""The adaptive beam's cost in BLEU against the exact one, on short lines and on paragraphs."""

from pathlib import Path
from typing import Annotated

import typer
from sacrebleu import corpus_bleu

from benchmarks.speed import read_pairs
from tsuyaku import Translator

TEXTS = 2000
PARAGRAPH_LINES = 3


def main(
    sources: Annotated[list[Path], typer.Argument(help="Each has its reference beside it.")],
    model: str = "google-t5/t5-small",
    to: Annotated[
        str, typer.Option(help="The target language, and the references' suffix.")
    ] = "de",
    threads: int | None = None,
) -> None:
    """Take the shortest lines, and join consecutive lines into paragraphs."""
    pairs = [pair for path in sources for pair in read_pairs(path, path.with_suffix(f".{to}"))]
    short = sorted(dict(pairs).items(), key=lambda pair: len(pair[0].split()))[:TEXTS]
    paragraphs = [
        tuple(map(" ".join, zip(*pairs[start : start + PARAGRAPH_LINES], strict=True)))
        for start in range(0, len(pairs), PARAGRAPH_LINES)
    ][:TEXTS]
    cases = {f"lines of up to {len(short[-1][0].split())} words": short, "paragraphs": paragraphs}
    with Translator(model, device="cpu", threads=threads) as translator:
        for name, chosen in cases.items():
            texts, references = map(list, zip(*chosen, strict=True))
            scores = []
            for exact in (False, True):
                found = translator.translate(texts, target_language=to, exact_beam=exact)
                scores.append(corpus_bleu([each.text for each in found], [references]).score)
            print(
                "{} {}: adaptive {:.2f}, exact {:.2f}".format(len(texts), name, *scores), flush=True
            )


if __name__ == "__main__":
    typer.run(main)
