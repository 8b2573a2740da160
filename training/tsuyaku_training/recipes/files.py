"""Reads a recipe from TOML, on top of the one that it is based on and under any overrides."""

import difflib
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from tsuyaku.files.decoding import read_text
from tsuyaku_export.errors import describe_invalid
from tsuyaku_training.errors import RecipeError
from tsuyaku_training.recipes.settings import Recipe

BUILT_IN_RECIPES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}

Table = dict[str, Any]


def load_recipe(source: str | Path, *overrides: Table) -> Recipe:
    """`source` is a TOML file or the name of a built-in recipe."""
    table = _read_table(source, Path(), ())
    for override in overrides:
        table = _merge(table, override)
    if isinstance(data := table.get("data"), dict):
        table = _merge(table, {"data": _resolve_files(data, Path())})
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        unknown = [each["loc"] for each in error.errors() if each["type"] == "extra_forbidden"]
        reason = "; ".join(map(_suggest_key, unknown)) or describe_invalid(error)
        raise RecipeError(f"recipe {source}: {reason}") from error


def parse_override(assignment: str) -> Table:
    """Turns `training.steps=10` into a table. A value that is not valid TOML is a string."""
    key, equals, text = assignment.partition("=")
    if not equals:
        raise RecipeError(f"{assignment!r} is not of the form section.key=value")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()
    for name in reversed(key.strip().split(".")):
        value = {name: value}
    return value


def _read_table(source: str | Path, folder: Path, descendants: tuple[Path, ...]) -> Table:
    path = (folder / source).resolve()
    if not path.is_file():
        if str(source) not in BUILT_IN_RECIPES:
            names = ", ".join(BUILT_IN_RECIPES)
            raise RecipeError(f"{source} is neither a file nor a built-in recipe ({names})")
        path = BUILT_IN_RECIPES[str(source)]
    if path in descendants:
        raise RecipeError(f"{path} is based on itself")
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise RecipeError(f"{path} is not valid TOML: {error}") from error
    if isinstance(table.get("data"), dict):
        table["data"] = _resolve_files(table["data"], path.parent)
    if isinstance(model := table.get("initial_model"), str) and (path.parent / model).is_dir():
        table["initial_model"] = str(path.parent / model)
    if (base := table.pop("based_on", None)) is None:
        return table
    return _merge(_read_table(str(base), path.parent, (*descendants, path)), table)


def _resolve_files(data: Table, folder: Path) -> Table:
    resolved = dict(data)
    for key in data.keys() & {"train", "validation"}:
        names = data[key] if isinstance(data[key], list | tuple) else [data[key]]
        resolved[key] = [(folder / Path(str(name)).expanduser()).resolve() for name in names]
    return resolved


def _merge(base: Table, override: Table) -> Table:
    merged = dict(base)
    for key, value in override.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _known_keys(settings: type[BaseModel] = Recipe, prefix: str = "") -> Iterator[str]:
    for name, field in settings.model_fields.items():
        yield prefix + name
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _known_keys(field.annotation, f"{name}.")


def _suggest_key(location: Iterable[str | int]) -> str:
    key = ".".join(map(str, location))

    def similarity(known: str) -> tuple[float, ...]:
        """Compares the last names first, which finds a right name in the wrong section."""
        pairs = [(key.rpartition(".")[2], known.rpartition(".")[2]), (key, known)]
        return tuple(difflib.SequenceMatcher(None, a.lower(), b).ratio() for a, b in pairs)

    return f"unknown key {key}: did you mean {max(['based_on', *_known_keys()], key=similarity)}?"
