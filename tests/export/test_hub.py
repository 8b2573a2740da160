"""The hub's client against a local server that answers as the hub does."""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers import read_source

REFUSALS = {
    "mistyped": (401, "RepoNotFound", "no model of that name"),
    "gated": (401, "GatedRepo", "it is gated: accept its terms"),
    "model@v9": (404, "RevisionNotFound", "no such revision"),
}
PROGRAM = """
import sys
from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers import read_source
for name in sys.argv[1:]:
    try:
        read_source(name)
    except ModelError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        status, code, _ = next(
            refusal for name, refusal in REFUSALS.items() if f"owner/{name[:5]}" in self.path
        )
        body = json.dumps({"error": code}).encode()
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_a_refusal_gives_its_reason_and_a_revision_is_asked_for(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.paths = []
        Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "no_proxy": "*"}
        environment |= {"HF_HOME": str(tmp_path)}
        command = [sys.executable, "-c", PROGRAM, *(f"owner/{name}" for name in REFUSALS)]
        output = subprocess.check_output(command, env=environment, text=True)
        hub.shutdown()
    for line, (*_, reason) in zip(output.splitlines(), REFUSALS.values(), strict=True):
        assert reason in line
    assert any("owner/model/revision/v9" in path for path in hub.paths)


@pytest.mark.parametrize("name", ["run/model", "models/en-de", "./absent", "a/b/c"])
def test_what_was_meant_as_a_path_is_not_asked_of_the_hub(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    (tmp_path / "models").mkdir()
    with pytest.raises(ModelError, match=f"there is no model at {name}"):
        read_source(name)
