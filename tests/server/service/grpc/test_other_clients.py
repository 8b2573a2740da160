import json
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.program

PROTOS = Path(__file__).parents[4] / "protos"
TEXT = "The door is open."


def run(program, *arguments, folder=None):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    result = subprocess.run([program, *arguments], cwd=folder, capture_output=True, timeout=300)
    assert result.returncode == 0, result.stderr + result.stdout
    return result.stdout.decode()


def test_the_proto_passes_buf_lint():
    assert run("buf", "lint", PROTOS) == ""


def test_grpcurl_translates_by_reflection(start):
    server = start(api_key=["secret"])
    output = run(
        *("grpcurl", "-plaintext", "-H", "authorization: Bearer secret"),
        *("-d", json.dumps({"texts": [TEXT], "target_language": "de"})),
        *(server.address, "tsuyaku.v1.TranslationService/Translate"),
    )
    [expected] = server.translator.translate([TEXT])
    assert json.loads(output)["translations"][0]["text"] == expected.text


def test_a_node_client_translates(server, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("node"), tmp_path / "node")
    run("npm", "ci", "--ignore-scripts", "--no-audit", "--prefer-offline", folder=folder)
    proto = PROTOS / "tsuyaku/v1/translation.proto"
    [expected] = server.translator.translate([TEXT])
    output = run("node", "client.js", proto, server.address, TEXT, folder=folder)
    assert output == f"{expected.text}\n" * 2
