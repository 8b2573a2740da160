import http.client
import json
from urllib.parse import urlencode

import pytest
from libretranslatepy import LibreTranslateAPI

from tests.server.service.harness import TEXTS, fetch, multipart, wait_until
from tsuyaku.messages import TranslationOptions, TranslationWarning
from tsuyaku.service.http.libretranslate import read_options

TEXT = "echo 犬 & <b>cat</b> = 100%+\n"
MULTIPART = f'--x\r\nContent-Disposition: form-data; name="q"\r\n\r\n{TEXT}\r\n--x--\r\n'


def test_a_libretranslate_client_translates_with_its_key(start):
    server = start(api_key=["secret"])
    client = LibreTranslateAPI(server.url, "secret")
    [expected] = server.translator.translate(["The door is open."])
    assert client.translate("The door is open.", "en", "de") == expected.text
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de"]},
        {"code": "de", "name": "German", "targets": []},
    ]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (json.dumps({"q": TEXT, "api_key": None, "unknown": 1}), "application/json"),
        ("\ufeff" + json.dumps({"q": TEXT}), "application/json"),
        (json.dumps({"q": TEXT}, ensure_ascii=False), "application/x-www-form-urlencoded"),
        (urlencode({"q": TEXT, "alternatives": 0}), "application/x-www-form-urlencoded"),
        (MULTIPART, "multipart/form-data; boundary=x"),
    ],
)
def test_each_kind_of_body_is_read_alike(server, body, kind):
    response = fetch(f"{server.url}/translate", body.encode(), {"content-type": kind})
    assert response.json()["translatedText"] == TEXT


def test_a_list_gets_lists(server):
    body = {"q": TEXTS, "source": "en", "target": "de", "alternatives": 2, "alignments": True}
    answer = fetch(f"{server.url}/translate", body).json()
    expected = server.translator.translate(TEXTS, alternatives=2, alignments=True)
    details = answer.pop("alternativeDetails")
    assert answer == {
        "translatedText": [one.text for one in expected],
        "alternatives": [[other.text for other in one.alternatives] for one in expected],
        "warnings": [list(one.warnings) for one in expected],
        "sentenceWarnings": [list(map(vars, one.sentence_warnings)) for one in expected],
        "sentences": [list(map(vars, one.sentence_alignments)) for one in expected],
        "alignments": [list(map(vars, one.word_alignments)) for one in expected],
        "models": [list(one.models) for one in expected],
    }
    assert list(map(len, details)) == list(map(len, answer["alternatives"]))


def test_a_warning_has_its_sentences_range_and_is_counted(start):
    server = start()
    text = "The door is open. The dog is in the house."
    answer = fetch(f"{server.url}/translate", {"q": text}).json()  # a random model earns warnings
    found = answer["sentenceWarnings"]
    sentences = {text[each["source_start"] : each["source_end"]] for each in found}
    assert sentences == {"The door is open.", "The dog is in the house."}
    for warning in TranslationWarning:
        count = sum(each["warning"] == warning for each in found)
        assert server.metric("tsuyaku_warnings_total", warning=warning) == count


def test_every_option_is_a_field_of_the_request():
    options = TranslationOptions(
        source_language="en",
        target_language="de",
        model="first",
        format="xml",
        glossary={"a": "b"},
        split_sentences=False,
        beam_size=3,
        exact_beam=True,
        length_penalty=0.5,
        alternatives=2,
        alignments=True,
    )
    fields = vars(options) | {
        "source": "en",
        "target": "de",
        "beam_size": "3",
        "exact_beam": "true",
    }
    del fields["source_language"], fields["target_language"]
    assert read_options(fields) == options
    assert read_options(dict.fromkeys(fields, "")) == TranslationOptions()


def test_it_detects_languages_as_libretranslate_reports_them(server):
    english = "The door is open, and the dog is in the house."
    [detection] = LibreTranslateAPI(server.url).detect(english)
    assert detection["language"] == "en"
    assert 50 < detection["confidence"] <= 100
    answer = fetch(f"{server.url}/translate", {"q": english, "source": "auto"}).json()
    assert (answer["detectedLanguage"]["language"], answer["models"]) == ("en", ["first"])

    response = fetch(f"{server.url}/translate", {"q": "犬が好きです。", "source": "auto"})
    assert (response.status, "Japanese" in response.json()["error"]) == (400, True)


def test_a_front_end_starts_without_the_key(start):
    server = start(api_key=["secret"])
    settings = fetch(f"{server.url}/frontend/settings").json()
    assert (settings["keyRequired"], settings["charLimit"]) == (True, 1_000_000)
    assert settings["language"]["target"] == {"code": "de", "name": "German"}
    assert ".docx" in settings["supportedFilesFormat"]
    assert [each["code"] for each in LibreTranslateAPI(server.url).languages()] == ["en", "de"]


def test_a_large_body_of_each_kind_is_read_whole(server):
    text = "echo " + "犬 & a=%+\r\n--edg" * 4000
    for body in ({"q": text}, urlencode({"q": text}).encode()):
        assert fetch(f"{server.url}/translate", body).json()["translatedText"] == text
    body, headers = multipart(q=text)
    assert fetch(f"{server.url}/translate", body, headers).json()["translatedText"] == text
    assert "boundary" in fetch(f"{server.url}/translate", body[:-20], headers).json()["error"]


def test_a_repeated_form_field_loses_no_text(server):
    answer = fetch(f"{server.url}/translate", b"q=echo+1&q=echo+2").json()
    assert answer["translatedText"] == ["echo 1", "echo 2"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "q"),
        (b'{"q": "Hi"', "malformed"),
        (b'{"q": ' + b"[" * 5000, "malformed"),
        (b'{"q": "\\ud800"}', "malformed"),
        (b"q=caf%E9", "utf-8"),
        (b'{"q": 5}', "q"),
        (b'{"q": ["Hi", null]}', "item 2"),
        (b'{"q": "Hi", "target": "xx"}', "de"),
        (b"q=Hi&beam_size=many", "beam_size"),
    ],
)
def test_a_bad_body_is_told_its_fault(server, body, cause):
    response = fetch(f"{server.url}/translate", body)
    assert response.status == 400
    assert cause in response.json()["error"]


def test_an_unknown_route_or_method_is_an_error_in_json(server):
    assert fetch(f"{server.url}/suggest", b"q=Hi").json() == {"error": "Not Found"}
    assert fetch(f"{server.url}/translate").status == 405


def test_a_client_that_leaves_withdraws_its_work(server):
    connection = http.client.HTTPConnection(server.addresses["http"])
    connection.request("POST", "/translate", "q=hold")
    wait_until(lambda: server.engine.held)
    connection.close()
    wait_until(server.engine.held[0][0].cancelled)
    wait_until(lambda: server.metric("tsuyaku_requests_total", status="CANCELLED") == 1)
