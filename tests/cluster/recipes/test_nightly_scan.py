import re
from pathlib import Path

import pytest

from hack import tools
from hack.cluster import busybox
from tests.cluster.recipes.workloads import app
from tests.cluster.support.reports import install_report_definitions
from tests.cluster.support.waiting import eventually


def load_kubectl_image(cluster, folder):
    """Returns how to start it. conda-forge's build needs no library, but does need the loader that its header names."""
    program, archive = tools.path("kubectl"), folder / "kubectl.tar"
    loader = Path(re.search(rb"/lib\w*/ld-[-\w.]+", program.read_bytes())[0].decode())
    archive.write_bytes(busybox.archive({"docker.io/library/kubectl:1.34": ["sh"]}, [loader, program]))
    cluster.load(archive)
    return f"/bin/{loader.name}, /bin/kubectl"


@pytest.fixture
def scan_now(recipe, cluster, kubectl, image, namespace, tmp_path):
    """Runs the CronJob's Job to its end. The recipe's own namespace enforces restricted Pod Security on it."""
    command = load_kubectl_image(cluster, tmp_path)
    install_report_definitions(kubectl)
    changes = {"holdfast:0.1.0": str(image), "[kubectl,": f"[{command},"}
    text = recipe.text("cronjob.yaml", changes).replace("holdfast-system", namespace)
    assert kubectl.apply(text).stderr == ""
    account = f"--as=system:serviceaccount:{namespace}:holdfast-scan"
    eventually(lambda: kubectl("auth", "can-i", "list", "deployments", "-A", account, check=False).stdout == "yes\n")

    def run(name):
        kubectl("create", "job", name, "--from=cronjob/holdfast-scan", "-n", namespace)
        kubectl("wait", f"job/{name}", "--for=condition=Complete", "--timeout=150s", "-n", namespace, timeout=160)

    yield run
    kubectl("delete", "-f", "-", stdin=text)


def test_each_scan_replaces_a_namespaces_report(recipe, scan_now, shop):
    def report():
        return shop.json("get", "reports.openreports.io", "holdfast-scan")

    recipe.install()
    shop.apply([app("cart"), app("web", resources={"limits": {"memory": "64Mi"}})])

    scan_now("first")
    first = report()
    (result,) = first["results"]
    assert (first["summary"]["pass"], result["result"], result["resources"][0]["name"]) == (1, "fail", "cart")
    assert "every container needs a memory limit" in result["message"]

    shop("delete", "deployments", "--all")
    scan_now("second")
    second = report()
    assert (second["results"], set(second["summary"].values())) == ([], {0})
