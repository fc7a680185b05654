"""With every Holdfast Pod gone."""

import re
import subprocess

from hack import ROOT
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map, deployment, policy
from tests.cluster.support.waiting import eventually
from webhook.kube.resources import NAMESPACES, POLICIES


def documented(heading):
    """The first shell block under a heading of the operator's manual."""
    manual = (ROOT / "docs/operating/install.md").read_text()
    return re.search(rf"# {heading}\n.*?```sh\n(.*?)```", manual, re.DOTALL)[1]


def test_only_gated_changes_stop_and_disable_lifts_even_those(cli, gate, installed, kubectl, namespace):
    leaving = f"{namespace}-leaving"
    kubectl("create", "namespace", leaving)
    kubectl.apply([config_map(namespace, version="1"), config_map(leaving)])
    gate(CONFIG_MAP, preDeployChecks=[NEVER])
    match = {"resources": [CONFIG_MAP], "namespaces": [leaving]}
    kubectl.apply(policy(leaving, match=match, preDeleteChecks=[{"name": "always", "require": [{"rule": "true"}]}]))
    installed.wait_until_well()

    def change(version):
        return kubectl.apply(config_map(namespace, version=version), check=False)

    # Stopped, the controller manager cannot begin the teardown until Holdfast is gone.
    manager = int((installed.cluster.sandbox.folder / "controller-manager.pid").read_text())
    installed.signal("STOP", manager)
    try:
        kubectl("delete", "namespace", leaving, "--wait=false")
        kubectl("scale", "deployment", "--all", "--replicas=0", "-n", "holdfast-system")
        kubectl("delete", "pods", "--all", "-n", "holdfast-system")
        assert kubectl.exists("configmap", "settings", "-n", leaving)
    finally:
        installed.signal("CONT", manager)
    installed.scale(0, "webhook", "controller")

    assert "failed calling webhook" in change("2").stderr
    kubectl.apply(config_map(namespace, version="1"), "--server-side")
    kubectl.apply(deployment(namespace))
    eventually(lambda: installed.api.get(NAMESPACES, "", leaving) is None, timeout=120)

    assert namespace in cli("disable").stdout
    eventually(lambda: change("2").returncode == 0)
    assert installed.api.get(POLICIES, "", namespace)["status"]["conditions"][0]["reason"] == "Disabled"

    installed.scale(2, "webhook", "controller")
    eventually(lambda: installed.logs().count("all gates are lifted"), timeout=180)
    kubectl("rollout", "status", "deployment", "-n", "holdfast-system")
    assert installed.metric("controller", "holdfast_gates_disabled") == 1
    assert change("3").returncode == 0

    cli("enable")
    installed.wait_until_well()
    assert "the gate is shut" in change("4").stderr


def test_the_documented_kubectl_commands_lift_the_gates_and_put_them_back(gate, installed, kubectl, namespace):
    gate(CONFIG_MAP, preDeployChecks=[NEVER])
    lift, put_back = documented("Without the holdfast command").split("# To put them back")

    subprocess.run(["sh", "-ec", lift], check=True)
    kubectl("wait", f"gatepolicy/{namespace}", "--for=condition=Ready=false", "--timeout=60s")
    eventually(lambda: kubectl.apply(config_map(namespace), check=False).returncode == 0)

    subprocess.run(["sh", "-ec", put_back], check=True)
    installed.wait_until_well()
    assert "the gate is shut" in kubectl.apply(config_map(namespace, "other"), check=False).stderr
