from dataclasses import fields
from pathlib import Path

from protos.generate import generate
from tsuyaku import messages
from tsuyaku.files.writing import FileWarning
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire


def test_the_stubs_are_those_of_the_proto(tmp_path):
    generate(tmp_path)
    fresh = {path.name: path.read_text() for path in (tmp_path / "tsuyaku/v1").iterdir()}
    committed = {path.name: path.read_text() for path in Path(pb.__file__).parent.glob("*_pb2*")}
    assert committed == fresh, "run python protos/generate.py"


def test_the_request_has_a_field_for_each_option():
    options = {field.name for field in fields(messages.TranslationOptions)}
    assert set(pb.TranslateRequest.DESCRIPTOR.fields_by_name) == options | {"texts"}


def test_options_that_are_not_sent_keep_their_defaults():
    assert wire.decode_options(pb.TranslateRequest()) == messages.TranslationOptions()
    options = wire.decode_options(pb.TranslateRequest(length_penalty=0, split_sentences=False))
    assert (options.length_penalty, options.split_sentences) == (0, False)


def test_every_part_of_a_translation_survives_the_wire():
    translation = messages.Translation(
        "犬",
        -0.123456789012,
        (messages.Alternative("いぬ", -2.5, 1, 2, 3, 4),),
        tuple(messages.TranslationWarning),
        (messages.Alignment(0, 3, 0, 1),),
        (messages.Alignment(1, 2, 3, 4),),
        (messages.SentenceWarning(messages.TranslationWarning.WITHHELD, 5, 6, 7, 8),),
        "en",
        0.75,
        ("first", "second"),
    )
    assert all(vars(translation).values())
    translations = [messages.Translation(""), translation]
    response = wire.encode_translations(translations)
    assert wire.decode_translations(response) == translations
    assert response.model == "first"


def test_documents_detections_and_models_survive_the_wire():
    kind = messages.TranslationWarning.UNTRANSLATED
    document = (b"\xff", [FileWarning(kind, "犬", 3, None), FileWarning(kind, "猫", None, "a.b")])
    assert wire.decode_document(wire.encode_document(*document)) == document
    detections = [messages.Detection("ja", 0.5)]
    assert wire.decode_detections(wire.encode_detections(detections)) == detections
    models = [messages.ModelInfo("m", (("en", "de"),), "cpu", "int8", ("ja",), ("fr", "it"))]
    assert wire.decode_models(wire.encode_models(models)) == models


def test_a_newer_servers_warnings_are_left_out():
    message = pb.Translation(text="犬", warnings=[99], sentence_warnings=[{"warning": 99}])
    response = pb.TranslateResponse(translations=[message])
    assert wire.decode_translations(response) == [messages.Translation("犬")]
