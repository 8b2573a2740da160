"""How often a text's language is told rightly from a few words."""

from pathlib import Path

import typer

from tsuyaku.files.decoding import read_lines
from tsuyaku.pipeline.detection import detect
from tsuyaku.text.languages import base_language, uses_spaces

app = typer.Typer(help=__doc__)


@app.command()
def words(files: list[Path]) -> None:
    """Words from the middle of each line. Each file is named as NTREX's are: NAME.LANGUAGE.txt.

    No language is preferred for having a model. Two characters count as a word where there are
    no spaces.
    """
    texts = [
        (base_language(path.stem.rpartition(".")[2]), line)
        for path in files
        for line in read_lines(path)[::4]
    ]
    for count in (1, 2, 3, 4):
        right = []
        for language, line in texts:
            spaced = uses_spaces(language)
            units, size = (line.split(), count) if spaced else (list(line), 2 * count)
            text = (" " * spaced).join(units[max(len(units) - size, 0) // 2 :][:size])
            right.append(detect(text, lambda _: False).language == language)
        print(f"{count} words: {sum(right) / len(right):.1%} of {len(right):,}")


if __name__ == "__main__":
    app()
