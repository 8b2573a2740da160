"""`tsuyaku train` and `tsuyaku distill`. They import PyTorch only when they run."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tsuyaku.errors import TsuyakuError

if TYPE_CHECKING:
    from tsuyaku_training.recipes.settings import Recipe

Output = Annotated[Path, typer.Option(help="The run's folder. The model goes into its model/.")]
Validation = Annotated[
    list[Path] | None,
    typer.Option(help="Pairs to choose the best model by, as one file or two aligned ones."),
]
From = Annotated[str | None, typer.Option("--from", help="The source language, such as en.")]
To = Annotated[str | None, typer.Option("--to", help="The target language, such as de.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", help="Overrides a key of the recipe, as in training.steps=2000."),
]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the run in --output, if any.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", help="Twice: a table's source and target column, by name or number."),
]
RECIPE_HELP = "A TOML file, or tiny, base, big, student, fine-tune, multi30k, ja-en or ja-en-words."


def train(
    recipe: Annotated[str, typer.Argument(help=RECIPE_HELP)],
    output: Output,
    data: Annotated[
        list[Path] | None,
        typer.Option(
            help="Training pairs: a TSV, CSV, JSON Lines or TMX file, or twice for a source and a "
            "target file. May be .gz."
        ),
    ] = None,
    validation: Validation = None,
    columns: Columns = None,
    source_language: From = None,
    target_language: To = None,
    model: Annotated[
        str | None, typer.Option(help="Fine-tune this model: a folder or a hub name.")
    ] = None,
    assignments: Assignments = None,
    resume: Resume = False,
) -> None:
    """Train a model on parallel text, or fine-tune one."""
    loaded = _load_recipe(
        recipe,
        assignments,
        model,
        train=data,
        validation=validation,
        columns=columns,
        source_language=source_language,
        target_language=target_language,
    )
    from tsuyaku_training.loop import trainer

    trainer.train(loaded, output, resume)


def distill(
    teacher: Annotated[str, typer.Option(help="The model to learn from: a folder or a hub name.")],
    source: Annotated[Path, typer.Option(help="Text for it to translate, a sentence a line.")],
    output: Output,
    recipe: Annotated[str, typer.Argument(help=RECIPE_HELP)] = "student",
    validation: Validation = None,
    source_language: From = None,
    target_language: To = None,
    beam_size: Annotated[int | None, typer.Option(help="The teacher's beam size.")] = None,
    assignments: Assignments = None,
    resume: Resume = False,
) -> None:
    """Have a teacher translate text, and train a small, fast student on the result."""
    loaded = _load_recipe(
        recipe,
        assignments,
        None,
        validation=validation,
        source_language=source_language,
        target_language=target_language,
    )
    from tsuyaku_training import distillation

    distillation.distill(loaded, distillation.Teacher(teacher, source, beam_size), output, resume)


def _load_recipe(
    source: str, assignments: list[str] | None, model: str | None, **data: Any
) -> "Recipe":
    if not all(map(find_spec, ("torch", "tensorboardX"))):
        raise TsuyakuError("training needs PyTorch: pip install '.[train]'")
    from tsuyaku_training.recipes.files import load_recipe, parse_override

    options: dict[str, Any] = {"data": {key: value for key, value in data.items() if value}}
    if model:
        options["initial_model"] = model
    return load_recipe(source, *map(parse_override, assignments or []), options)
