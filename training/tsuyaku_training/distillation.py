"""Sequence-level distillation: a student learns from a teacher's translations of source text."""

import json
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from tsuyaku.messages import Translation, TranslationWarning
from tsuyaku.terminal.progress import progress_bar
from tsuyaku.translator import Translator
from tsuyaku_export.atomic import atomic_file
from tsuyaku_export.checkpoint import read_json
from tsuyaku_training.data.corpus import read_corpus_lines
from tsuyaku_training.data.preparation import sample_pairs, with_languages
from tsuyaku_training.errors import RecipeError, RunError
from tsuyaku_training.loop.metrics import truncate_lines
from tsuyaku_training.loop.run_folder import Progress, RunFolder
from tsuyaku_training.loop.trainer import train
from tsuyaku_training.recipes.settings import Recipe

CHUNK_LINES = 2000
FAILURES = {
    TranslationWarning.LENGTH_LIMIT,
    TranslationWarning.LOOP_STOPPED,
    TranslationWarning.WITHHELD,
}


@dataclass(frozen=True)
class Teacher:
    model: str
    source_text: Path
    beam_size: int | None = None


def distill(recipe: Recipe, teacher: Teacher, output: Path, resume: bool = False) -> Progress:
    if recipe.data.train:
        raise RecipeError("a student learns from its teacher alone: remove data.train")
    if recipe.data.encoding or recipe.data.columns:
        raise RecipeError(
            "distillation writes its own pairs: remove data.encoding and data.columns"
        )
    lines = sum(1 for _ in read_corpus_lines(teacher.source_text))
    with Translator(teacher.model, device=recipe.training.device) as translator:
        named = recipe.data.source_language or None, recipe.data.target_language or None
        route = translator.route(*named)
    data = with_languages(recipe.data, route.source, route.target)
    if data.validation:  # so that a fault in it is reported before hours of translating
        sample_pairs(data.validation, data, size=1, seed=0)
    pairs = RunFolder(output).teacher_text / "pairs.tsv"
    recipe = recipe.model_copy(update={"data": data.model_copy(update={"train": (pairs,)})})
    return train(recipe, output, resume, partial(_translate, teacher, recipe, lines))


def _translate(teacher: Teacher, recipe: Recipe, lines: int) -> None:
    """Writes one row for each line, so that a resumed run knows how many lines to skip."""
    data = recipe.data
    [pairs] = data.train
    _check_origin(pairs.with_name("origin.json"), teacher, lines)
    done = truncate_lines(pairs)
    sources = islice(read_corpus_lines(teacher.source_text), done, None)
    with (
        Translator(teacher.model, device=recipe.training.device) as translator,
        progress_bar("Translating", lines - done) as advance,
        pairs.open("ab") as file,
    ):
        while chunk := [" ".join(line.split()) for line in islice(sources, CHUNK_LINES)]:
            translations = translator.translate(
                chunk,
                source_language=data.source_language,
                target_language=data.target_language,
                beam_size=teacher.beam_size,
            )
            file.write("".join(map(_row, chunk, translations)).encode())
            file.flush()
            advance(len(chunk))


def _row(source: str, translation: Translation) -> str:
    """A translation that failed is left empty, and so is skipped and counted in training."""
    target = "" if FAILURES & set(translation.warnings) else " ".join(translation.text.split())
    return f"{source}\t{target}\n"


def _check_origin(path: Path, teacher: Teacher, lines: int) -> None:
    origin = {"teacher": teacher.model, "source": teacher.source_text.name, "lines": lines}
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with atomic_file(path) as draft:
            draft.write_text(json.dumps(origin))
    elif (before := read_json(path)) != origin:
        raise RunError(f"{path.parent} was started with another teacher or text: {before}")
