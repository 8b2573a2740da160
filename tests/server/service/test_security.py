import queue
import ssl

import grpc
import pytest
import trustme
from grpc import StatusCode
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from tests.server.service.harness import fetch, health, messages, refusal
from tests.support.server_process import ServerProcess
from tsuyaku import Client
from tsuyaku.errors import TsuyakuError
from tsuyaku.service.grpc.api import SERVICE_NAME
from tsuyaku.service.http.api import PAGE, build_app
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1.translation_pb2_grpc import TranslationServiceStub

KEYS = ("first-key", "second-key")
WRONG_HEADERS = [{}, {"authorization": "Bearer first"}, {"x-api-key": "wrong"}]


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A folder of certificates: the stranger's is from another authority."""
    folder = tmp_path_factory.mktemp("pem")
    ours, other = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(folder / "ca.crt")
    other.cert_pem.write_to_path(folder / "other.crt")
    for name, authority in {"server": ours, "client": ours, "stranger": other}.items():
        issued = authority.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.crt")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    return folder


@pytest.fixture(scope="module")
def secured(tiny_model, pem):
    with ServerProcess(
        *("--model", tiny_model, "--http-port", 0, "--health-port", 0),
        *("--tls-certificate", pem / "server.crt", "--tls-key", pem / "server.key"),
        *("--tls-client-ca", pem / "ca.crt"),
        environment={"TSUYAKU_API_KEY": ", ".join(KEYS)},
    ) as server:
        yield server


def channel_to(server, pem, identity="client", authority="ca"):
    files = [f"{authority}.crt", *([f"{identity}.key", f"{identity}.crt"] if identity else [])]
    credentials = grpc.ssl_channel_credentials(*((pem / file).read_bytes() for file in files))
    return grpc.secure_channel(server.address, credentials)


def https(server, pem, path, identity="client", authority="ca", **keywords):
    context = ssl.create_default_context(cafile=pem / f"{authority}.crt")
    if identity:
        context.load_cert_chain(pem / f"{identity}.crt", pem / f"{identity}.key")
    return fetch(f"https://{server.addresses['http']}{path}", context=context, **keywords)


@pytest.mark.parametrize("key", KEYS)
def test_a_certificate_and_any_of_the_keys_are_let_in(secured, pem, key):
    with Client(
        secured.address,
        api_key=key,
        ca_certificate=pem / "ca.crt",
        certificate=pem / "client.crt",
        private_key=pem / "client.key",
    ) as client:
        [translation] = client.translate(["Hello."])
    for fields, headers in [({"api_key": key}, {}), ({}, {"x-api-key": key})]:
        response = https(
            secured, pem, "/translate", body={"q": "Hello.", **fields}, headers=headers
        )
        assert response.json()["translatedText"] == translation.text


@pytest.mark.parametrize(
    "fault", [{"identity": None}, {"identity": "stranger"}, {"authority": "other"}]
)
def test_a_missing_or_wrong_certificate_fails_the_handshake(secured, pem, fault):
    with channel_to(secured, pem, **fault) as channel:
        error = refusal(TranslationServiceStub(channel).ListModels, pb.ListModelsRequest())
    assert error.code() == StatusCode.UNAVAILABLE
    with pytest.raises(OSError):
        https(secured, pem, "/health", **fault)


def test_plain_text_is_not_served_beside_tls(secured):
    with grpc.insecure_channel(secured.address) as channel:
        error = refusal(TranslationServiceStub(channel).ListModels, pb.ListModelsRequest())
    assert error.code() == StatusCode.UNAVAILABLE
    with pytest.raises(OSError):
        fetch(f"http://{secured.addresses['http']}/health")


@pytest.mark.parametrize("headers", WRONG_HEADERS)
def test_every_method_refuses_a_missing_or_wrong_key(secured, pem, headers):
    with channel_to(secured, pem) as channel:
        stub, metadata = TranslationServiceStub(channel), tuple(headers.items())
        listing = reflection_pb2.ServerReflectionRequest(list_services="")
        reflect = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo
        calls = {
            "Translate": stub.Translate.future(pb.TranslateRequest(), metadata=metadata),
            "TranslateStream": stub.TranslateStream(messages("Hi."), metadata=metadata),
            "TranslateDocument": stub.TranslateDocument.future(
                pb.TranslateDocumentRequest(), metadata=metadata
            ),
            "Detect": stub.Detect.future(pb.DetectRequest(), metadata=metadata),
            "Score": stub.Score.future(pb.ScoreRequest(), metadata=metadata),
            "ListModels": stub.ListModels.future(pb.ListModelsRequest(), metadata=metadata),
            "reflection": reflect(iter([listing]), metadata=metadata),
        }
        assert set(pb.DESCRIPTOR.services_by_name["TranslationService"].methods_by_name) < set(
            calls
        )
        assert {call.code() for call in calls.values()} == {StatusCode.UNAUTHENTICATED}


@pytest.mark.parametrize("headers", WRONG_HEADERS)
def test_every_route_but_the_public_ones_refuses_a_missing_or_wrong_key(
    secured, server, pem, headers
):
    page = {f"/{file.name}" for file in PAGE.iterdir()} - {"/index.html"}
    answers = [
        (route.path, https(secured, pem, route.path, headers=headers, method=method))
        for route in build_app(server.gateway).routes
        for method in route.methods - {"HEAD"}
    ]
    refused = {path for path, each in answers if each.status >= 400 and "API key" in each.text}
    statuses = {(path, each.status) for path, each in answers if "/v2" not in path}
    assert {path for path, _ in answers} - refused == {
        "/openapi.json",
        "/",
        "/health",
        "/languages",
        "/frontend/settings",
        "/download_file/{name}",
        *page,
    }
    assert {status for path, status in statuses if "download" not in path} == {200, 401}


def test_a_key_in_a_header_is_checked_before_the_body_is_read(start):
    server = start(api_key=["secret"])
    headers = {"authorization": "Bearer wrong", "content-length": "1000"}
    assert fetch(f"{server.url}/translate", b"", headers).status == 401

    never = queue.Queue()
    call = server.channel.stream_unary(f"/{SERVICE_NAME}/Translate")
    assert refusal(call, iter(never.get, None)).code() == StatusCode.UNAUTHENTICATED
    never.put(None)


def test_cors_is_off_until_an_origin_is_named(server, start):
    def allowed(server, origin, **keywords):
        headers = {"origin": origin, "access-control-request-method": "POST"}
        headers["access-control-request-headers"] = "authorization, content-type"
        response = fetch(f"{server.url}/translate", headers=headers, **keywords)
        return response.headers["access-control-allow-origin"]

    assert allowed(server, "https://example.org", method="OPTIONS") is None
    named = start(cors_origin=["https://Example.org:443/"], api_key=["secret"])
    for request in ({"method": "OPTIONS"}, {"body": {"q": "echo"}}):
        assert allowed(named, "https://example.org", **request) == "https://example.org"
        assert allowed(named, "https://example.com", **request) is None


def test_the_health_port_serves_health_alone_in_plain_text(secured):
    assert health(secured.addresses["health"]) == "SERVING"
    with grpc.insecure_channel(secured.addresses["health"]) as channel:
        error = refusal(TranslationServiceStub(channel).Translate, pb.TranslateRequest())
    assert error.code() == StatusCode.UNIMPLEMENTED


def test_tls_alone_asks_for_no_client_certificate(start, pem):
    server = start(tls_certificate=pem / "server.crt", tls_key=pem / "server.key")
    with Client(server.address, ca_certificate=pem / "ca.crt") as client:
        assert client.translate(["echo"])[0].text == "echo"
    assert https(server, pem, "/languages", identity=None).status == 200


def test_files_that_do_not_match_are_named(start, pem):
    with pytest.raises(TsuyakuError, match=r"server\.crt and .*client\.key"):
        start(tls_certificate=pem / "server.crt", tls_key=pem / "client.key")
