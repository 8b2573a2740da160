import re
from pathlib import Path

import pytest

from tsuyaku.errors import TsuyakuError
from tsuyaku.service.settings import ServerSettings


def test_by_default_only_grpc_is_served_and_only_on_loopback():
    settings = ServerSettings.read()
    assert (settings.host, settings.http_port, settings.health_port) == ("127.0.0.1", None, None)


def test_options_override_variables(monkeypatch):
    monkeypatch.setenv("TSUYAKU_MODEL", "/models/my model, google-t5/t5-small")
    monkeypatch.setenv("TSUYAKU_PORT", "1")
    settings = ServerSettings.read(port="2")
    assert (settings.model, settings.port) == (["/models/my model", "google-t5/t5-small"], 2)


def test_an_empty_model_variable_means_the_default(monkeypatch):
    monkeypatch.setenv("TSUYAKU_MODEL", "")
    assert ServerSettings.read().model == []


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("TSUYAKU_API_KEY", "", "api_key"),
        ("TSUYAKU_API_KEY", "secret,", "api_key"),
        ("TSUYAKU_API_KEYS", "secret", "did you mean TSUYAKU_API_KEY"),
        ("TSUYAKU_TLS_CERT", __file__, "did you mean TSUYAKU_TLS_CERTIFICATE"),
        ("TSUYAKU_TLS_KEY", __file__, "go together"),
        ("TSUYAKU_TLS_CLIENT_CA", __file__, "needs --tls-certificate"),
        ("TSUYAKU_CORS_ORIGIN", "example.org", "a scheme and a host"),
        ("TSUYAKU_MAX_TEXTS", "0", "max_texts"),
    ],
)
def test_a_mistake_stops_the_server_instead_of_weakening_it(monkeypatch, variable, value, cause):
    monkeypatch.setenv(variable, value)
    with pytest.raises(TsuyakuError, match=cause) as caught:
        ServerSettings.read()
    assert "secret" not in str(caught.value)


def test_the_manual_has_every_setting():
    manual = (Path(__file__).parents[3] / "docs/serving.md").read_text()
    documented = {name.replace("-", "_") for name in re.findall(r"^\| `--([\w-]+)`", manual, re.M)}
    assert documented == set(ServerSettings.model_fields)
