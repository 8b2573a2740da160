"""DeepL's and Google's own clients. Given an address and a key, they contact nothing else."""

from urllib.parse import urlencode

import deepl
import pytest
from google.api_core.exceptions import BadRequest, Forbidden
from google.auth.api_key import Credentials
from google.cloud import translate_v2
from grpc import StatusCode

from tests.server.files.test_memory_and_terms import TMX
from tests.server.service.harness import fetch, load_shouting, metric, serving, wait_until
from tsuyaku import Client
from tsuyaku.client import ServerError

KEYS = '[web]\nkey = "first"\n[batch]\nkey = "second"\ncharacters_per_minute = 10\n'
TEXTS = ["The door is open.", "The dog is here."]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(deepl.http_client, "max_network_retries", 0)
    files = {"keys": KEYS, "glossary": "en,de\ndrawer,Schubfach\n", "memory": TMX}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with serving(
        load_shouting, metrics_port=0, **{name: tmp_path / name for name in files}
    ) as local:
        yield local


def as_deepl(server, key="first"):
    return deepl.DeepLClient(key, server_url=server.url, send_platform_info=False)


def as_google(server, key="first"):
    options = {"api_endpoint": server.url}
    return translate_v2.Client(credentials=Credentials(key), client_options=options)


def test_deepls_client(server):
    client = as_deepl(server)
    found = client.translate_text(TEXTS, target_lang="DE", formality="prefer_more")
    assert [(each.text, each.detected_source_lang) for each in found] == [
        (each.upper(), "EN") for each in TEXTS
    ]
    assert client.get_usage().character.count == sum(each.billed_characters for each in found) == 33
    marked = client.translate_text(
        "<p>der <b>Hund</b></p>", source_lang="DE", target_lang="EN-US", tag_handling="html"
    )
    assert marked.text == "<p>DER <b>HUND</b></p>"
    assert [each.code for each in client.get_source_languages()] == ["DE", "EN"]
    assert [each.code for each in client.get_target_languages()] == ["DE", "EN-GB", "EN-US"]
    with pytest.raises(deepl.DeepLException, match="formality"):
        client.translate_text(TEXTS, target_lang="DE", formality="more")
    with pytest.raises(deepl.AuthorizationException):
        as_deepl(server, "wrong").get_usage()
    as_deepl(server, "second").translate_text(TEXTS, target_lang="DE")
    with pytest.raises(deepl.TooManyRequestsException):
        as_deepl(server, "second").translate_text(TEXTS, target_lang="DE")
    assert client.translate_text(TEXTS, target_lang="DE")


def test_googles_client(server):
    client = as_google(server)
    found = client.translate(TEXTS, "de")
    assert [(each["translatedText"], each["detectedSourceLanguage"]) for each in found] == [
        (each.upper(), "en") for each in TEXTS
    ]
    assert (
        client.translate("a <b>dog</b>", "de", source_language="en")["translatedText"]
        == "A <b>DOG</b>"
    )
    assert client.detect_language("Die Tür ist offen.")["language"] == "de"
    assert client.get_languages("de")[0] == {"language": "de", "name": "Deutsch"}
    with pytest.raises(BadRequest, match="key is wrong"):
        as_google(server, "wrong").translate(TEXTS, "de")
    as_google(server, "second").translate(TEXTS, "de")
    with pytest.raises(Forbidden, match="characters a minute"):
        as_google(server, "second").translate(TEXTS, "de")


def test_the_calls_that_weblate_makes(server):
    def call(route, body=None):
        return fetch(
            f"{server.url}/v2/{route}", body, {"authorization": "DeepL-Auth-Key first"}
        ).json()

    assert "DE" in {each["language"] for each in call("languages?type=target")}
    assert call("glossary-language-pairs")["supported_languages"] == []
    texts = ['open <x id="5"></x> now', "the <x>dog</x> is here"]
    request = {"text": texts, "source_lang": "EN", "target_lang": "DE", "formality": "default"}
    found = call("translate", request | {"tag_handling": "xml", "ignore_tags": ["x"]})
    expected = ['OPEN <x id="5"></x> NOW', "THE <x>dog</x> IS HERE"]
    assert [each["text"] for each in found["translations"]] == expected


def test_forms_and_queries_may_hold_the_key_and_repeat_the_text(server):
    """The browser extension Simple Translate sends such a form."""
    form = urlencode({"auth_key": "first", "text": TEXTS, "target_lang": "de"}, doseq=True)
    assert len(fetch(f"{server.url}/v2/translate", form.encode()).json()["translations"]) == 2
    query = urlencode({"key": "first", "q": TEXTS, "target": "de"}, doseq=True)
    assert (
        len(fetch(f"{server.url}/language/translate/v2?{query}").json()["data"]["translations"])
        == 2
    )


def test_the_servers_terms_and_memory_apply_and_a_requests_terms_win(server):
    found = as_deepl(server).translate_text(
        ["drawer", "Cats & dogs."], source_lang="EN", target_lang="DE"
    )
    assert [each.text for each in found] == ["Schubfach", "Katz & Hund."]
    with Client(server.address, api_key="first") as client:
        [own] = client.translate(["drawer"], target_language="de", glossary={"drawer": "Lade"})
    assert own.text == "Lade"


def test_keys_are_counted_by_name_and_read_again(server, tmp_path):
    with Client(server.address, api_key="second") as client:
        client.translate(TEXTS, target_language="de")
        with pytest.raises(ServerError) as caught:
            list(client.translate_stream(TEXTS, target_language="de"))
    assert caught.value.code == StatusCode.RESOURCE_EXHAUSTED
    scrape = f"http://{server.addresses['metrics']}"
    assert metric(scrape, "tsuyaku_characters_total", key="batch") == 33
    assert fetch(f"{scrape}/translate", {"q": "a"}).status == 404

    (tmp_path / "keys").write_text(KEYS.replace("first", "third"))
    server.reload()
    wait_until(lambda: fetch(f"{server.url}/v2/usage?auth_key=first").status == 403)
    assert fetch(f"{server.url}/v2/usage?auth_key=third").status == 200


def test_the_description_has_the_fields_of_a_real_response(server):
    operation = fetch(f"{server.url}/openapi.json").json()["paths"]["/translate"]["post"]
    request = {
        "q": TEXTS[0],
        "source": "auto",
        "target": "de",
        "alternatives": 1,
        "alignments": True,
    }
    response = fetch(f"{server.url}/translate", request, {"x-api-key": "first"}).json()
    for found, described in (
        (request, operation["requestBody"]),
        (response, operation["responses"]["200"]),
    ):
        assert (
            found.keys() <= described["content"]["application/json"]["schema"]["properties"].keys()
        )
