"""Which file is written where, when a run has folders, several inputs or several languages."""

import errno
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.decoding import CHUNK_BYTES
from tsuyaku.files.formats import (
    FORMATS,
    REFUSED_PAGES,
    choose_format,
    format_by_suffix,
    format_of_xml,
    suffix_of,
)
from tsuyaku.files.output import JOURNAL_SUFFIX, journal_path
from tsuyaku.files.tracking.lock import LOCK_FILE
from tsuyaku.files.translation import FileOptions
from tsuyaku.text.languages import find_language

LANGUAGE_FIELD = "{lang}"

_ANDROID_CODES = {"he": "iw", "id": "in", "yi": "ji"}  # which every version of it reads
_ANDROID_STRINGS = re.compile(rb"""<string|<plurals|type=["']string""")


class FileTask(NamedTuple):
    source: Path | None  # None is standard input
    output: Path | None  # None is standard output
    language: str | None  # None is the model's only one


@dataclass
class Plan:
    tasks: list[FileTask] = field(default_factory=list)
    copies: list[FileTask] = field(default_factory=list)  # a site's pictures, styles and data
    skipped: list[Path] = field(default_factory=list)  # what folders hold besides
    journal: Path | None = None
    makes_folders: bool = False


def plan_files(
    inputs: Sequence[Path],
    output: str | None,
    languages: Sequence[str | None],
    options: FileOptions,
    skip: Sequence[str] = (),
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
    for path in outputs.values():
        _check_links(path)
    if to_folder := len(inputs) > 1 or (inputs and _is_folder(output, [*inputs, first_output])):
        found, copied = [], []
        for root in inputs:
            files = (
                list(_walk(root, output, outputs, skip, plan.skipped)) if root.is_dir() else [root]
            )
            wanted, others = _choose(files, options) if root.is_dir() else (files, [])
            base = root if root.is_dir() else root.parent
            found += [(each, _output_name(each.relative_to(base))) for each in wanted]
            copied += [(each, each.relative_to(base)) for each in others]
            plan.skipped += sorted(set(files).difference(wanted, others))
        if not found:
            raise InvalidRequestError(f"{inputs[0]} holds no file in a format to translate")
        for language, folder in outputs.items():
            if folder.is_file():
                raise InvalidRequestError(f"{folder} is a file, and several outputs need a folder")
            plan.tasks += [FileTask(path, folder / name, language) for path, name in found]
            plan.copies += [FileTask(path, folder / name, language) for path, name in copied]
        plan.journal, plan.makes_folders = first_output / JOURNAL_SUFFIX, True
    else:
        source = inputs[0] if inputs else None
        plan.tasks = [FileTask(source, path, language) for language, path in outputs.items()]
        plan.journal = journal_path(first_output)
    if len(plan.tasks) > 1 or to_folder:
        _check_collisions(plan.tasks + plan.copies, options)
    return plan


def _output_path(output: str, language: str) -> Path:
    """Android has its own spellings: values-pt-rBR, and values-b+zh+Hans."""
    subtags = re.split("[-_]", language)
    subtags[0] = _ANDROID_CODES.get(subtags[0], subtags[0])
    qualifier = subtags[0]
    if len(subtags) == 2 and len(subtags[1]) == 2:
        qualifier = f"{subtags[0]}-r{subtags[1].upper()}"
    elif len(subtags) > 1:
        qualifier = "+".join(["b", *subtags])
    output = output.replace(f"values-{LANGUAGE_FIELD}", f"values-{qualifier}")
    return Path(output.replace(LANGUAGE_FIELD, language))


def _is_folder(output: str, paths: Sequence[Path]) -> bool:
    return output.endswith(("/", os.sep)) or any(path.is_dir() for path in paths)


def _check_links(path: Path) -> None:
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise InvalidRequestError(f"{path} is a loop of links") from None


def _walk(
    root: Path,
    output: str,
    outputs: Mapping[str | None, Path],
    skip: Sequence[str],
    skipped: list[Path],
) -> Iterator[Path]:
    """The files of a folder, less hidden ones, translations, and those that the user leaves out."""

    def is_visible(path: Path) -> bool:
        names = path.name, path.relative_to(root).as_posix()
        is_skipped = any(fnmatchcase(name, each.rstrip("/")) for name in names for each in skip)
        return not (is_skipped or path.name.startswith((".", "~$")))  # ~$ is Office's lock

    for folder, subfolders, names in os.walk(root, onerror=_raise):
        visible = list(filter(is_visible, (Path(folder, name) for name in sorted(subfolders))))
        entered = [
            p for p in visible if not (p.is_symlink() or _is_output(p, root, output, outputs))
        ]
        subfolders[:] = [path.name for path in entered]
        skipped += [path for path in visible if path not in entered]
        yield from filter(is_visible, (Path(folder, name) for name in sorted(names)))


def _is_output(folder: Path, root: Path, output: str, outputs: Mapping[str | None, Path]) -> bool:
    """Whether a folder inside the input holds translations: this run's, or an earlier one's."""
    pattern = "([^/]+)".join(map(re.escape, os.path.realpath(output).split(LANGUAGE_FIELD)))
    match = re.fullmatch(pattern, str(folder.resolve()))
    if not match:
        return False
    files = [path for path in folder.rglob("*") if path.is_file()]
    has_lock = any(path.name == LOCK_FILE for path in files)
    mirrors = [path for path in files if (root / path.relative_to(folder)).is_file()]
    names_language = find_language(match[1] if match.groups() else folder.name) is not None
    if not any(each.resolve() == folder.resolve() for each in outputs.values()):
        return names_language and (has_lock or bool(mirrors))
    if mirrors and not (has_lock or names_language or match.groups()):
        raise InvalidRequestError(f"{mirrors[0]} is an input, and would be overwritten")
    return True


def _choose(files: Sequence[Path], options: FileOptions) -> tuple[list[Path], list[Path]]:
    """The files to translate, and those to copy. Only a folder with documents has any to copy."""
    formats = {
        path: format_by_suffix(path.name) or "" for path in files if _is_wanted(path, options)
    }
    # Android's catalogues have the suffix of any XML, so XML alone makes no site.
    is_site = any(each != "xml" and not FORMATS[each].is_catalogue for each in formats.values())
    if options.format or options.columns or not is_site:
        return list(formats), []
    wanted = [
        path
        for path in files
        if suffix_of(path.name) in REFUSED_PAGES
        or (path in formats and not FORMATS[formats[path]].may_be_data)
    ]
    return wanted, sorted(path for path in set(files).difference(wanted) if path.is_file())


def _raise(error: OSError) -> None:
    raise error


def _is_wanted(path: Path, options: FileOptions) -> bool:
    """Naming columns selects a folder's tables, and naming a format selects its files."""
    format = format_by_suffix(path.name)
    if format is None or not path.is_file():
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
