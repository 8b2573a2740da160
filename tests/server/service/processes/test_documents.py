"""TranslateDocument and /translate_file, through real reader processes."""

import io
import zipfile

import docx
import pytest
from grpc import StatusCode

from tests.server.service.harness import fetch, multipart, on_loop, refusal, wait_until
from tsuyaku.files.translation import translate_bytes
from tsuyaku.service.http.downloads import FILE_OVERHEAD, Downloads
from tsuyaku.service.statuses import CallError
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire

SUBTITLES = b"1\r\n00:00:01,000 --> 00:00:02,000\r\nThe door is open.\r\n"


@pytest.mark.parametrize(
    ("name", "data", "arguments"),
    [
        ("film.srt", SUBTITLES, {}),
        ("", "The dog.\n".encode("utf-16-le"), {"format": "text", "encoding": "utf-16-le"}),
        ("rows.csv", b"id,text\n1,The dog.\n", {"columns": ["text"]}),
        (
            "en.json",
            b'{"a": "The dog.", "b": "The cat.", "c": "The door."}',
            {"exclude": ["c"], "existing": b'{"a": "Der Hund."}'},
        ),
    ],
)
def test_a_document_is_translated_as_in_process(server, name, data, arguments):
    options = {"beam_size": 1, "glossary": {"dog": "Hund"}}
    request = pb.TranslateDocumentRequest(content=data, name=name, options=options, **arguments)
    expected = translate_bytes(server.translator, data, name, **arguments, **options)
    assert wire.decode_document(server.stub.TranslateDocument(request)) == expected


def test_libretranslates_upload_gives_a_link_that_needs_no_key(start):
    server = start(api_key=["secret"])
    expected, warnings = translate_bytes(server.translator, SUBTITLES, "film.srt")
    file = ("../映画 1.srt", SUBTITLES)
    body, headers = multipart(file, source="en", target="de", api_key="secret")
    answer = fetch(f"{server.url}/translate_file", body, headers).json()
    assert [each["line"] for each in answer["warnings"]] == [each.line for each in warnings]

    download = fetch(answer["translatedFileUrl"])
    assert download.content == expected
    name = "attachment; filename*=UTF-8''%E6%98%A0%E7%94%BB%201_de.srt"
    assert download.headers["content-disposition"] == name
    assert fetch(f"{server.url}/download_file/guess.film_de.srt").status == 400

    headers["accept"] = "application/octet-stream"
    assert fetch(f"{server.url}/translate_file", body, headers).content == expected
    assert "one file" in fetch(f"{server.url}/translate_file", *multipart(api_key="secret")).text


def zipped(**parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_a_bad_document_is_told_its_fault(start):
    server = start(max_characters=1000, max_unpacked_bytes=5000, max_document_parts=2)
    for fields, cause in [
        ({"name": "a.json", "content": b'{"a": '}, "a.json"),
        ({"name": "a.txt", "content": b"The dog.\n" * 200}, "1,000"),
        ({"name": "a.docx", "content": zipped(a=b" " * 6000)}, "5,000"),
        ({"name": "a.docx", "content": zipped(a=b"", b=b"", c=b"")}, "2"),
        ({"content": b"The dog."}, "a name or a format"),
    ]:
        error = refusal(server.stub.TranslateDocument, pb.TranslateDocumentRequest(**fields))
        assert (error.code(), cause in error.details()) == (StatusCode.INVALID_ARGUMENT, True), (
            error
        )
    assert server.metric("tsuyaku_sentences_total") == 0


def test_large_files_with_little_text_wait_for_their_turn(server):
    document, content = docx.Document(), io.BytesIO()
    document.add_paragraph("The door is open.")
    document.save(content)
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("word/media/photo.jpeg", bytes(3 * 2**20))
    request = pb.TranslateDocumentRequest(name="a.docx", content=content.getvalue())
    calls = [server.stub.TranslateDocument.future(request) for _ in range(8)]
    assert {call.code() for call in calls} == {StatusCode.OK}


def test_a_document_that_needs_too_much_memory_harms_no_other(start):
    server = start(max_document_memory_bytes=128 * 2**20)
    request = pb.TranslateDocumentRequest(name="a.json", content=b"[" + b"[]," * 5_000_000 + b"0]")
    assert "memory" in refusal(server.stub.TranslateDocument, request).details()
    request = pb.TranslateDocumentRequest(name="a.txt", content=b"echo")
    assert server.stub.TranslateDocument(request).content == b"echo"


def test_neither_a_name_nor_an_entity_opens_a_file(server, tmp_path):
    private = tmp_path / "private.xml"
    private.write_text("<p>echo Zanzibar</p>")
    entity = f'<!DOCTYPE p [<!ENTITY e SYSTEM "{private.as_uri()}">]><p>echo &e;</p>'
    for content in ("<p>echo</p>", entity):
        request = pb.TranslateDocumentRequest(name=str(private), content=content.encode())
        call = server.stub.TranslateDocument.future(request)
        assert "Zanzibar" not in str(call.exception() or call.result())


def test_cancelling_a_document_withdraws_its_texts_and_frees_its_place(start):
    server = start(max_open_documents=1)
    held = server.stub.TranslateDocument.future(
        pb.TranslateDocumentRequest(name="a.txt", content=b"hold")
    )
    wait_until(lambda: server.engine.held)
    waiting = server.stub.TranslateDocument.future(
        pb.TranslateDocumentRequest(name="a.txt", content=b"echo")
    )
    wait_until(lambda: server.gateway.admission.requests == 2)
    assert not server.engine.echoed
    held.cancel()
    assert waiting.result().content == b"echo"
    assert server.engine.held[0][0].cancelled()


def test_a_file_is_kept_until_it_is_fetched():
    async def check():
        downloads = Downloads(max_bytes=2 * FILE_OVERHEAD + 2)
        first, second = downloads.add(b"1"), downloads.add(b"2")
        with pytest.raises(CallError, match="waiting to be fetched"):
            downloads.add(b"3")
        assert downloads.fetch(second) == b"2"
        third = downloads.add(b"3")
        assert list(map(downloads.fetch, (first, second, third))) == [b"1", None, b"3"]

    on_loop(check()).result()
