"""`translate --ray`, on a real cluster that has no network but its own loopback."""

import shutil
import subprocess
import sys

import pytest

from tests.support.models import sentences
from tests.support.server_process import SERVE
from tsuyaku import Translator

OFFLINE = ["unshare", "--net", "--map-root-user"]


@pytest.mark.ray
def test_a_cluster_writes_what_one_machine_does(tiny_model, tmp_path):
    if not shutil.which(OFFLINE[0]) or subprocess.call([*OFFLINE, "true"]):
        pytest.skip("no network namespace can be made here")
    source, output, expected = (tmp_path / name for name in ("en.csv", "de.csv", "alone.csv"))
    source.write_text("\n".join(["text", *sentences(20, longest=4) * 2]))
    with Translator(tiny_model, threads=1) as translator:
        translator.translate_file(source, expected, columns=["text"])

    command = [*SERVE[:3], "translate", "--model", tiny_model, "--threads", "1"]
    command += ["--column", "text", "--input", source, "--output", output]
    cluster = [*OFFLINE, sys.executable, "-m", "tests.support.ray_cluster"]
    result = subprocess.run([*cluster, *command], capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
    assert output.read_text() == expected.read_text() != source.read_text()
