"""BLEU of a model that the recipe `student` trained, in each precision and engine."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from sacrebleu import corpus_bleu

from tests.support.firefox import open_fxtranslate
from tsuyaku import Translator
from tsuyaku.files.decoding import read_lines
from tsuyaku.loading.input_peaks import measure_input_peaks
from tsuyaku_export.checkpoint import load_checkpoint
from tsuyaku_export.exporters.marian import write_marian


def main(model: Path, source: Path, reference: Path) -> None:
    lines, references = read_lines(source), read_lines(reference)

    def report(name: str, texts: list[str], remark: object = "") -> None:
        print(f"{name:36} {corpus_bleu(texts, [references]).score:.2f} {remark}", flush=True)

    def run(name: str, model: Path, precision: str, **options: int) -> None:
        with Translator(model, device="cpu", precision=precision) as translator:
            found = translator.translate(lines, **options)
        warnings = Counter(each.value for one in found for each in one.warnings)
        report(name, [each.text for each in found], dict(warnings))

    run("fp32", model, "fp32")
    run("int8", model, "int8")
    run("int8, beam 4", model, "int8", beam_size=4)
    with TemporaryDirectory() as folder:
        checkpoint = load_checkpoint(model)
        peer = open_fxtranslate(
            write_marian(checkpoint, Path(folder), measure_input_peaks(checkpoint))
        )
        report("exported in int8, in fxtranslate", list(map(peer.translate, lines)))
        run("exported in int8, imported again", Path(folder), "int8")


if __name__ == "__main__":
    typer.run(main)
