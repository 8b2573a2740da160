"""Checks that Firefox's models score here as Mozilla published."""

import io
import tarfile
from pathlib import Path, PurePath

import typer
from sacrebleu import corpus_bleu, corpus_chrf

from tsuyaku import Translator
from tsuyaku.loading import firefox
from tsuyaku.loading.downloads import read_url
from tsuyaku.loading.registry import current_registry
from tsuyaku.text.languages import same_language

FLORES = "https://dl.fbaipublicfiles.com/nllb/flores200_dataset.tar.gz"
METRICS = {"bleu": corpus_bleu, "chrf": corpus_chrf}  # by the registry's names
TOLERANCE = 0.5


def read_devtest(archive: str) -> dict[str, list[str]]:
    """Each language's sentences, by FLORES's code for it."""
    url = archive if "://" in archive else Path(archive).resolve().as_uri()
    with tarfile.open(fileobj=io.BytesIO(read_url(url, 2**28))) as tar:
        files = [each for each in tar if each.isfile() and each.name.endswith(".devtest")]
        return {
            PurePath(each.name).stem: tar.extractfile(each).read().decode().rstrip().split("\n")
            for each in files
        }


def main(models: list[str], flores: str = FLORES) -> None:
    """Scores MODELS, such as firefox:de, on FLORES-200 devtest. --flores may name a local copy."""
    registry, devtest, losses = current_registry(), read_devtest(flores), []
    for entry in (each for source in models for each in firefox.require(registry, source)):
        sources, references = (
            next((lines for code, lines in devtest.items() if same_language(code, language)), None)
            for language in entry.languages
        )
        published = {name: entry.score(name) for name in METRICS if entry.score(name) is not None}
        if not (sources and references and published):
            print(f"{entry.pair}: FLORES lacks a language, or the registry has no score")
            continue
        with Translator(firefox.fetch(registry, entry, update=True)) as translator:
            texts = [each.text for each in translator.translate(sources)]
        for name, expected in published.items():
            found = METRICS[name](texts, [references]).score
            print(f"{entry.pair}: {name} {found:.1f}, published {expected:.1f}", flush=True)
            losses.append(expected - found)
    if not losses or max(losses) > TOLERANCE:
        raise SystemExit(
            f"a score is over {TOLERANCE} under the published one, or none was checked"
        )


if __name__ == "__main__":
    typer.run(main)
