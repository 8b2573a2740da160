"""The zip archives of XML that DOCX, PPTX and EPUB files are.

Nothing is unpacked to disk, a part's name is only ever looked up in the archive, and the XML parser
loads no DTD and resolves no entity.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import islice
from typing import TypeAlias
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from lxml import etree

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, SourceFile

Element: TypeAlias = etree._Element

MAX_TAGS = 5_000_000  # each takes some hundred bytes once parsed, however well it compresses

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # the container of Office 97 files, and of encrypted ones
_ZIP_ERRORS = (BadZipFile, EOFError, NotImplementedError, OverflowError, ValueError, zlib.error)


class Archive:
    def __init__(self, file: SourceFile) -> None:
        self._format = file.format.upper()
        self._limits = limits = file.limits
        self._text_bytes = self._tags = 0
        data = file.data
        if data.startswith(_COMPOUND_FILE):
            raise InvalidRequestError(
                f"this file has a password, or is in Office 97's format: save it as {self._format}"
            )
        with self._zip_errors():
            self._zip = ZipFile(BytesIO(data))
        entries = self._zip.infolist()
        if len(entries) > limits.max_parts:
            raise InvalidRequestError(f"an archive may have {limits.max_parts:,} parts at most")
        if sum(entry.file_size for entry in entries) > limits.max_unpacked_bytes:
            raise InvalidRequestError(
                f"an archive may unpack to {limits.max_unpacked_bytes:,} bytes at most"
            )
        for entry in entries:
            if entry.flag_bits & 1 or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise InvalidRequestError(
                    f"{entry.filename!r:.100} is encrypted, or compressed in a way that "
                    f"{self._format} does not allow"
                )
        self._entries = {entry.filename: entry for entry in entries}

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def read(self, name: str) -> bytes:
        """A part to translate. Together, these count against the limit on a file's size."""
        if name not in self:
            raise InvalidRequestError(f"this is no {self._format} file: it lacks {name!r:.100}")
        self._text_bytes += self._entries[name].file_size
        if self._text_bytes > self._limits.max_bytes:
            raise InvalidRequestError(
                f"an archive's text may unpack to {self._limits.max_bytes:,} bytes at most"
            )
        data = b"".join(self._unpack(name))
        self._tags += data.count(b"<")
        if self._tags > MAX_TAGS:
            raise InvalidRequestError(f"an archive's text may have {MAX_TAGS:,} tags at most")
        return data

    def parse(self, name: str) -> Element:
        parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True)
        try:
            root = etree.fromstring(self.read(name), parser)
        except etree.XMLSyntaxError as error:
            raise InvalidRequestError(f"{name:.100} is malformed: {error.msg}") from None
        declarations = root.getroottree().docinfo.internalDTD
        if declarations is not None and declarations.entities():
            raise InvalidRequestError(f"{name:.100} declares entities, which are not supported")
        return root

    def rewrite(self, changed: Mapping[str, bytes]) -> bytes:
        """The archive with these parts replaced. All keep their order and their compression."""
        output = BytesIO()
        with ZipFile(output, "w") as archive:
            for name, old in self._entries.items():
                new = ZipInfo(name, old.date_time)
                new.compress_type, new.external_attr = old.compress_type, old.external_attr
                new.file_size = old.file_size  # tells zipfile whether it needs 64-bit sizes
                with archive.open(new, "w") as part:
                    part.writelines([changed[name]] if name in changed else self._unpack(name))
        return output.getvalue()

    def _unpack(self, name: str) -> Iterator[bytes]:
        """In small reads, with which zipfile unpacks no more than the entry declares."""
        with self._zip_errors(), self._zip.open(self._entries[name]) as part:
            while chunk := part.read(1 << 20):
                yield chunk

    @contextmanager
    def _zip_errors(self) -> Iterator[None]:
        try:
            yield
        except _ZIP_ERRORS as error:
            raise InvalidRequestError(
                f"this is not a valid {self._format} file, or it is damaged: {error!s:.200}"
            ) from None


def serialise(root: Element) -> bytes:
    tree = root.getroottree()
    standalone = tree.docinfo.standalone or None
    return etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=standalone)


def extract_parts(archive: Archive, parts: Mapping[str, Extract]) -> Extract:
    """One Extract for the archive, from those of its parts."""

    def rebuild(translations: Sequence[str]) -> bytes:
        remaining = iter(translations)
        changed = {}
        for name, part in parts.items():
            content = part.rebuild(list(islice(remaining, len(part.segments))))
            changed[name] = content.encode() if isinstance(content, str) else content
        return archive.rewrite(changed)

    return Extract([segment for part in parts.values() for segment in part.segments], rebuild)
