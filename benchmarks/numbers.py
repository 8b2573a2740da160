"""How often the number check flags human translations."""

import re
from pathlib import Path

import typer

from tsuyaku.files.decoding import read_lines
from tsuyaku.pipeline.checks.numbers import compare_numbers
from tsuyaku.text.languages import standard_tag


def main(
    english: Path,
    translations: list[Path],
    start: int = 0,
    stop: int | None = None,
    show: bool = False,
) -> None:
    """Each file of TRANSLATIONS is named as NTREX's are: its language's code, and then .txt."""
    for path in translations:
        language = standard_tag(path.stem.rpartition(".")[2])
        pairs = list(zip(read_lines(english), read_lines(path), strict=True))[start:stop]
        pairs = [pair for pair in pairs if re.search(r"\d", pair[0])]
        flagged = 0
        for source, target in pairs:
            if changed := compare_numbers(source, target, "en", language).changed:
                flagged += 1
                if show:
                    print(
                        "  ", [source[slice(*each)] for each in changed], source, target, sep="\t"
                    )
        print(f"{language}: {flagged} of {len(pairs)}, {flagged / len(pairs):.1%}")


if __name__ == "__main__":
    typer.run(main)
