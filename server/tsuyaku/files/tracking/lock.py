"""`.tsuyaku.lock`: the records of all outputs in one folder, in sorted lines that merge well.

An output and the lock cannot be replaced in one step. So each output's new records first go into a
note beside the lock, with the output's hash, and all notes join the lock when the run ends. After
a kill, the next run finds the notes, and takes those whose outputs were written.
"""

import hashlib
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from tsuyaku.errors import InvalidRequestError
from tsuyaku_export.atomic import atomic_file

LOCK_FILE = ".tsuyaku.lock"
FORMAT_VERSION = 1
NOTHING = "-"  # in place of a hash

_HEADING = "# tsuyaku lock, format "
_NOTE_NAME = re.compile(re.escape(LOCK_FILE) + r"(?:\.[0-9a-f]{16}){1,2}")
_CONFLICT_MARKS = ("<<<<<<<", "=======", ">>>>>>>", "|||||||")


class Record(NamedTuple):
    source: str  # hashes
    written: str  # NOTHING for a translation that was adopted
    remark: str = NOTHING


Records = dict[str, Record]  # by each text's id
Output = tuple[str, str]  # a file's name, and its language


def digest(content: str | bytes) -> str:
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.blake2b(data, digest_size=8).hexdigest()


class Lock:
    def __init__(self, folder: Path) -> None:
        self._path = folder / LOCK_FILE
        self.outputs = self._read_with_notes(self._notes())

    @contextmanager
    def replacing(self, output: Output, content: bytes, records: Records) -> Iterator[None]:
        """The block writes that content to the output."""
        note = self._path.with_name(f"{LOCK_FILE}.{digest(repr(output))}")
        intent = note.with_name(f"{note.name}.{digest(content)}")
        _write(intent, {output: records})
        try:
            yield
        except Exception:
            intent.unlink()
            raise
        intent.replace(note)
        self.outputs[output] = records

    def save(self) -> None:
        """Another run may have written other outputs in this folder meanwhile."""
        if not self._notes():
            return
        from filelock import FileLock

        name = digest(f"{Path.home()} {self._path.resolve()}")  # another user's could not be opened
        with FileLock(Path(tempfile.gettempdir(), f"tsuyaku-{name}")):
            notes = self._notes()
            outputs = self._read_with_notes(notes)
            present = {key: each for key, each in outputs.items() if self._file_of(key).exists()}
            _write(self._path, present)
            for note in notes:
                note.unlink(missing_ok=True)

    def _notes(self) -> list[Path]:
        """In order, so that an output's note comes before a later intent to replace it."""
        found = self._path.parent.glob(f"{LOCK_FILE}.*")
        return sorted(path for path in found if _NOTE_NAME.fullmatch(path.name))

    def _read_with_notes(self, notes: Iterable[Path]) -> dict[Output, Records]:
        outputs = _read(self._path)
        for note in notes:
            _, _, intended = note.name.removeprefix(f"{LOCK_FILE}.").partition(".")
            for output, records in _read(note).items():
                file = self._file_of(output)
                if not intended or (file.is_file() and digest(file.read_bytes()) == intended):
                    outputs[output] = records
        return outputs

    def _file_of(self, output: Output) -> Path:
        return self._path.parent / Path(output[0]).name


def _read(path: Path) -> dict[Output, Records]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except FileNotFoundError:
        return {}
    except UnicodeError:
        raise InvalidRequestError("this is no lock: restore it, or delete it", file=path) from None
    outputs: dict[Output, Records] = {}
    for number, line in enumerate(lines, start=1):
        match line.split():
            case _ if line.startswith(_HEADING):
                if line.removeprefix(_HEADING).strip() != str(FORMAT_VERSION):
                    raise InvalidRequestError("a later release wrote it: upgrade", file=path)
            case []:
                pass
            case [name, language, id, source, written, remark] if not name.startswith("#"):
                records = outputs.setdefault((unquote(name), language), {})
                records[id] = Record(source, written, remark)
            case _:
                is_conflict = line.startswith(_CONFLICT_MARKS)
                reason = "resolve this conflict" if is_conflict else "this is no line of a lock"
                raise InvalidRequestError(reason, number, file=path)
    return outputs


def _write(path: Path, outputs: dict[Output, Records]) -> None:
    lines = sorted(
        " ".join([quote(name, errors="surrogateescape"), language, id, *record])
        for (name, language), records in outputs.items()
        for id, record in records.items()
    )
    with atomic_file(path) as draft:
        draft.write_bytes("\n".join([f"{_HEADING}{FORMAT_VERSION}", *lines, ""]).encode())
