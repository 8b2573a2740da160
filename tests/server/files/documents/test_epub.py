"""EPUB, and through it the rules for all archives."""

import zipfile
from io import BytesIO

import pytest
from lxml import etree

from tests.server.files.documents.samples import BOOK, capitals, unzipped, zipped
from tests.support.files import hostile, identity, translated
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import FileLimits

CHAPTER = "book/text/chapter 1.xhtml"


def book(backend, changes=(), **options):
    return translated(backend, zipped(BOOK | dict(changes)), "a.epub", **options)


def trees(data):
    parts = unzipped(data)
    return [etree.fromstring(parts[name]) for name in (CHAPTER, "book/package.opf", "book/toc.ncx")]


def test_chapters_contents_title_and_language_change():
    result = book(capitals())
    assert [list(tree.itertext()) for tree in trees(result)] == [
        ["OPEN THE ", "RED", " DOOR"],
        ["THE GARDEN", "Example Press", "de"],
        ["THE DOOR"],
    ]
    assert b'xml:lang="de"' in unzipped(result)[CHAPTER]
    assert unzipped(result)["book/style.css"].decode() == BOOK["book/style.css"]
    assert result[30:58] == b"mimetypeapplication/epub+zip"  # first and uncompressed


def test_identity_keeps_the_content_and_hostile_text_the_structure():
    def shapes(data, describe):
        return [[describe(each) for each in tree.iter()] for tree in trees(data)]

    source = zipped(BOOK)
    same = book(identity(pairs=[("de", "en")]))
    assert shapes(same, etree.tostring) == shapes(source, etree.tostring)
    assert shapes(book(hostile("</p>&\0]]>")), len) == shapes(source, len)


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        (FileLimits(max_parts=3), "3 parts"),
        (FileLimits(max_unpacked_bytes=50_000), "archive may unpack to 50,000 bytes"),
        (FileLimits(max_bytes=50_000), "text may unpack to 50,000 bytes"),
    ],
)
def test_an_archive_past_a_limit_is_refused(limits, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        book(identity(), {CHAPTER: " " * 100_000}, limits=limits)


def test_an_archive_with_too_many_tags_is_refused():
    with pytest.raises(InvalidRequestError, match="5,000,000 tags"):
        book(identity(), {CHAPTER: "<" * 5_000_000})


def test_a_part_that_understates_its_size_is_refused():
    output = BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (BOOK | {CHAPTER: " " * 1_000_000}).items():
            archive.writestr(name, content)
        archive.getinfo(CHAPTER).file_size = 10
    with pytest.raises(InvalidRequestError, match="damaged"):
        translated(identity(), output.getvalue(), "a.epub")


def test_no_entity_is_resolved(tmp_path):
    (tmp_path / "private").write_text("private words")
    doctype = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]>'
    with pytest.raises(InvalidRequestError, match=r"toc\.ncx declares entities"):
        book(identity(), {"book/toc.ncx": f"{doctype}<a>&e;</a>"})
    chapter = f"{doctype}<p>&e;</p>"
    assert unzipped(book(identity(), {CHAPTER: chapter}))[CHAPTER].decode() == chapter


def test_an_encrypted_book_is_refused():
    encryption = '<encryption><CipherReference URI="book/text/chapter%201.xhtml"/></encryption>'
    with pytest.raises(InvalidRequestError, match="DRM"):
        book(identity(), {"META-INF/encryption.xml": encryption})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a"),
        (zipped(BOOK)[:-30], "damaged"),
        (zipped({"a": ""}), "lacks 'META-INF/container.xml'"),
        (zipped(BOOK | {"book/toc.ncx": "<ncx>"}), r"toc\.ncx is malformed"),
        (b"\xd0\xcf\x11\xe0", "password"),
    ],
    ids=range(5),
)
def test_a_broken_archive_is_refused_by_name(data, cause):
    with pytest.raises(InvalidRequestError, match=rf"a\.epub: .*{cause}"):
        translated(identity(), data, "a.epub")
