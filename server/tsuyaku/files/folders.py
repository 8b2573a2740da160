"""Which file is written where, when a run has folders, several inputs or several languages."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.decoding import CHUNK_BYTES
from tsuyaku.files.formats import FORMATS, choose_format, format_by_suffix, format_of_xml
from tsuyaku.files.output import JOURNAL_SUFFIX, journal_path
from tsuyaku.files.translation import FileOptions

LANGUAGE_FIELD = "{lang}"

_LANGUAGE_TAG = r"(?:[a-z]{2}(?:[-_][A-Za-z]{2,4})*|b\+[\w+]+)"
_ANDROID_STRINGS = re.compile(rb"""<string|<plurals|type=["']string""")


class FileTask(NamedTuple):
    source: Path | None  # None is standard input
    output: Path | None  # None is standard output
    language: str | None  # None is the model's only one


@dataclass
class Plan:
    tasks: list[FileTask] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # what folders hold besides
    journal: Path | None = None
    makes_folders: bool = False


def plan_files(
    inputs: Sequence[Path],
    output: str | None,
    languages: Sequence[str | None],
    options: FileOptions,
) -> Plan:
    """With no inputs, standard input is read. `output` may hold {lang}."""
    if not languages and LANGUAGE_FIELD in (output or ""):
        raise InvalidRequestError(f"{LANGUAGE_FIELD} in --output needs --to")
    languages = list(dict.fromkeys(languages)) or [None]
    if output is None:
        if len(inputs) > 1 or len(languages) > 1 or any(path.is_dir() for path in inputs):
            raise InvalidRequestError("a folder, several files or several languages need --output")
        return Plan([FileTask(inputs[0] if inputs else None, None, languages[0])])
    if len(languages) > 1 and not inputs:
        raise InvalidRequestError("several languages need --input: a pipe is read only once")
    plan = Plan(makes_folders=LANGUAGE_FIELD in output)
    outputs = {each: _output_path(output, each or "") for each in languages}
    first_output = outputs[languages[0]]
    if len(inputs) > 1 or (inputs and _is_folder(output, [*inputs, first_output])):
        found = [each for path in inputs for each in _find(path, output, options, plan.skipped)]
        if not found:
            raise InvalidRequestError(f"{inputs[0]} holds no file in a format to translate")
        for language, folder in outputs.items():
            if folder.is_file():
                raise InvalidRequestError(f"{folder} is a file, and several outputs need a folder")
            plan.tasks += [FileTask(path, folder / name, language) for path, name in found]
        plan.journal, plan.makes_folders = first_output / JOURNAL_SUFFIX, True
    else:
        source = inputs[0] if inputs else None
        plan.tasks = [FileTask(source, path, language) for language, path in outputs.items()]
        plan.journal = journal_path(first_output)
    if len(plan.tasks) > 1 or any(path.is_dir() for path in inputs):
        _check_collisions(plan.tasks, options)
    return plan


def _output_path(output: str, language: str) -> Path:
    """Android has its own spellings: values-pt-rBR, and values-b+zh+Hans."""
    subtags = re.split("[-_]", language)
    qualifier = language
    if len(subtags) == 2 and len(subtags[1]) == 2:
        qualifier = f"{subtags[0]}-r{subtags[1].upper()}"
    elif len(subtags) > 1:
        qualifier = "+".join(["b", *subtags])
    output = output.replace(f"values-{LANGUAGE_FIELD}", f"values-{qualifier}")
    return Path(output.replace(LANGUAGE_FIELD, language))


def _is_folder(output: str, paths: Sequence[Path]) -> bool:
    return output.endswith(("/", os.sep)) or any(path.is_dir() for path in paths)


def _find(
    root: Path, output: str, options: FileOptions, skipped: list[Path]
) -> Iterator[tuple[Path, Path]]:
    """Each file to translate, and its path within the output folder."""
    if not root.is_dir():
        yield root, _output_name(Path(root.name))
        return
    # An output folder inside the input holds translations: this run's, or those into any language.
    parts = os.path.realpath(output).split(LANGUAGE_FIELD)
    is_output = re.compile(_LANGUAGE_TAG.join(map(re.escape, parts))).fullmatch
    for folder, subfolders, names in os.walk(root, onerror=_raise):
        visible = [Path(folder, name) for name in sorted(subfolders) if not name.startswith(".")]
        entered = [p for p in visible if not p.is_symlink() and not is_output(str(p.resolve()))]
        subfolders[:] = [path.name for path in entered]
        skipped += [path for path in visible if path not in entered]
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if _is_wanted(path, options):
                yield path, _output_name(path.relative_to(root))
            else:
                skipped.append(path)


def _raise(error: OSError) -> None:
    raise error


def _is_wanted(path: Path, options: FileOptions) -> bool:
    """Naming columns selects a folder's tables, and naming a format selects its files."""
    format = format_by_suffix(path.name)
    if format is None or not path.is_file() or path.name.startswith("~$"):  # Office's lock files
        return False
    if format == "xml" and _is_android_without_strings(path):
        return False
    if options.format:
        named = choose_format(options.format, "")
        return format == named or (format, named) == ("xml", "android")
    return FORMATS[format].is_table == bool(options.columns)


def _is_android_without_strings(path: Path) -> bool:
    """A copy of colors.xml in values-de would outrank values-night."""
    with suppress(OSError), path.open("rb") as file:  # an error is reported when it is translated
        head = file.read(CHUNK_BYTES).replace(b"\0", b"")
        is_whole = not file.read(1)
        return is_whole and format_of_xml(head) == "android" and not _ANDROID_STRINGS.search(head)
    return False


def _output_name(path: Path) -> Path:
    """A gettext template's translation is a catalogue."""
    return path.with_suffix(".po") if path.suffix == ".pot" else path


def _check_collisions(tasks: Sequence[FileTask], options: FileOptions) -> None:
    sources = {task.source.resolve() for task in tasks if task.source}
    written: dict[Path, FileTask] = {}
    for task in tasks:
        assert task.source and task.output
        path = task.output.resolve()
        other = written.setdefault(path, task)
        if other.source != task.source:
            raise InvalidRequestError(
                f"{other.source} and {task.source} would both be written to {task.output}"
            )
        format = FORMATS[format_by_suffix(task.source.name) or "text"]
        if format.holds_all_languages and not options.overwrite:
            continue
        if other.language != task.language:
            raise InvalidRequestError(f"several languages need {LANGUAGE_FIELD} in --output")
        if path in sources:
            raise InvalidRequestError(f"{task.output} is an input, and would be overwritten")
