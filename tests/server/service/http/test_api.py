import http.client
import json
from urllib.parse import urlencode

import pytest
from libretranslatepy import LibreTranslateAPI

from tests.server.service.harness import TEXTS, fetch, wait_until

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
    body = {"q": TEXTS, "source": "auto", "target": "de", "alternatives": 2, "alignments": True}
    answer = fetch(f"{server.url}/translate", body).json()
    expected = server.translator.translate(TEXTS, alternatives=2, alignments=True)
    assert answer == {
        "translatedText": [one.text for one in expected],
        "alternatives": [[other.text for other in one.alternatives] for one in expected],
        "warnings": [list(one.warnings) for one in expected],
        "alignments": [list(map(vars, one.word_alignments)) for one in expected],
        "detectedLanguage": [{"language": "en", "confidence": 0}] * len(TEXTS),
    }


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
        (b'{"q": "Hi", "target": "xx"}', "de"),
        (b"q=Hi&beam_size=many", "beam_size"),
    ],
)
def test_a_bad_body_is_told_its_fault(server, body, cause):
    response = fetch(f"{server.url}/translate", body)
    assert response.status == 400
    assert cause in response.json()["error"]


def test_an_unknown_route_or_method_is_an_error_in_json(server):
    assert fetch(f"{server.url}/detect", b"q=Hi").json() == {"error": "Not Found"}
    assert fetch(f"{server.url}/translate").status == 405


def test_a_client_that_leaves_withdraws_its_work(server):
    connection = http.client.HTTPConnection(server.addresses["http"])
    connection.request("POST", "/translate", "q=hold")
    wait_until(lambda: server.translator.held)
    connection.close()
    wait_until(server.translator.held[0][0].cancelled)
    wait_until(lambda: server.metric("tsuyaku_requests_total", status="CANCELLED") == 1)
