import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from tests.server.service.harness import serving
from tsuyaku.service.settings import ServerSettings

DEPLOY = Path(__file__).parents[2] / "deploy"


def image_variable(name):
    words = (DEPLOY / "Dockerfile").read_text().split()
    [value] = [word.partition("=")[2] for word in words if word.startswith(f"{name}=")]
    return value


@pytest.mark.program
@pytest.mark.parametrize(("overlay", "tag"), [("base", "cpu"), ("gpu", "cuda")])
def test_the_manifests_fit_the_schema_and_the_image(overlay, tag):
    if not shutil.which("kustomize"):
        pytest.skip("kustomize is not installed")
    built = subprocess.check_output(["kustomize", "build", DEPLOY / "kubernetes" / overlay])
    resources = list(yaml.safe_load_all(built))
    for resource in resources:
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)

    by_kind = {resource["kind"]: resource for resource in resources}
    pod = by_kind["Deployment"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert container["image"] == f"tsuyaku:{tag}"
    assert ("nvidia.com/gpu" in container["resources"]["limits"]) == (overlay == "gpu")
    probes = [container[f"{kind}Probe"] for kind in ("startup", "readiness", "liveness")]
    assert {str(probe["grpc"]["port"]) for probe in probes} == {
        image_variable("TSUYAKU_HEALTH_PORT")
    }
    drain = float(by_kind["ConfigMap"]["data"]["TSUYAKU_DRAIN_SECONDS"])
    sleep = container["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert pod["terminationGracePeriodSeconds"] > sleep + drain


@pytest.mark.program
def test_the_gpu_overlay_never_takes_the_bases_image(tmp_path):
    if not shutil.which("kustomize"):
        pytest.skip("kustomize is not installed")
    copy = shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes")

    def gpu_image_after_naming(folder, image):
        command = ["kustomize", "edit", "set", "image", f"tsuyaku={image}"]
        subprocess.run(command, cwd=copy / folder, check=True)
        built = subprocess.check_output(["kustomize", "build", copy / "gpu"], text=True)
        [found] = re.findall(r"image: (.*)", built)
        return found

    assert gpu_image_after_naming("base", "registry.example.com/tsuyaku:cpu") == "tsuyaku:cuda"
    ours = "registry.example.com/tsuyaku:cuda"
    assert gpu_image_after_naming("gpu", ours) == ours


def test_compose_scrapes_the_images_port_and_outwaits_the_drain():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    [job] = yaml.safe_load((DEPLOY / "prometheus.yaml").read_text())["scrape_configs"]
    assert job["static_configs"][0]["targets"] == [
        f"tsuyaku:{image_variable('TSUYAKU_METRICS_PORT')}"
    ]
    assert int(services["tsuyaku"]["stop_grace_period"][:-1]) > ServerSettings().drain_seconds
    assert all(port.startswith("127.0.0.1:") for one in services.values() for port in one["ports"])


def test_the_health_check_follows_the_server(tiny_model, monkeypatch):
    def check():
        return subprocess.run([sys.executable, DEPLOY / "healthcheck.py"]).returncode

    with serving(model=[str(tiny_model)], health_port=0) as server:
        monkeypatch.setenv("TSUYAKU_HEALTH_PORT", server.addresses["health"].rpartition(":")[2])
        assert check() == 0
        server.gateway.models.loaded.clear()
        assert check() == 1
