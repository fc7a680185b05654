"""OpenTofu and the Python client, as docs/reference/clients.md describes them."""

import json
import sys
from contextlib import closing

import pytest

from hack import ROOT
from hack.clients import programs
from tests.clients.programs import OpenTofu
from tests.cluster.support.kubectl import Background
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map, job_check
from tests.manual import blocks

# The API server gives a webhook 30 s, so no single request can wait for this.
LONG_JOB = job_check("sleep 31")


@pytest.fixture
def tofu(cluster, namespace, tmp_path):
    """A module with one ConfigMap, which holds the variable `mode`."""
    settings = {"metadata": {"name": "settings", "namespace": namespace}, "data": {"mode": "${var.mode}"}}
    module = {
        "terraform": {"required_providers": {"kubernetes": {"source": "registry.terraform.io/hashicorp/kubernetes"}}},
        "provider": {"kubernetes": {"config_path": str(cluster.kubeconfig)}},
        "variable": {"mode": {"default": "old"}},
        "resource": {"kubernetes_config_map_v1": {"settings": settings}},
    }
    (tmp_path / "main.tf.json").write_text(json.dumps(module))
    with closing(OpenTofu(f"-chdir={tmp_path}")) as program:
        program("init", f"-plugin-dir={programs.OPENTOFU.prefix / 'plugins'}")
        yield program


def create_from_python(namespace, setup):
    """`setup` is code that leaves an ApiClient in `api`."""
    create = f"client.CoreV1Api(api).create_namespaced_config_map({namespace!r}, {config_map(namespace)!r})"
    return Background([sys.executable, "-c", f"{setup}\n{create}"], stdin=None).wait(check=False)


def test_opentofu_waits_through_a_long_job(tofu, gate, holdfast, here):
    policy = gate(CONFIG_MAP, preDeployChecks=[LONG_JOB])

    tofu("apply", "-auto-approve")

    assert here.exists("configmap", "settings")
    assert holdfast.webhook.metric("holdfast_decisions_total", policy=policy, verdict="wait") >= 1
    assert len(holdfast.runs(policy)) == 1


def test_opentofu_shows_a_denial_and_stores_the_denied_update_until_it_refreshes(tofu, gate):
    def planned_changes(*flags):
        return {0: False, 2: True}[tofu("plan", "-var=mode=new", "-detailed-exitcode", *flags, check=False).returncode]

    tofu("apply", "-auto-approve")
    gate(CONFIG_MAP, preDeployChecks=[NEVER])

    refused = tofu("apply", "-auto-approve", "-no-color", "-var=mode=new", check=False)

    assert "the gate is shut" in " ".join(refused.stderr.split())
    assert not planned_changes("-refresh=false")
    assert planned_changes()


def test_the_python_client_waits_through_a_long_job_with_the_setting_in_the_manual(gate, holdfast, here, namespace):
    policy = gate(CONFIG_MAP, preDeployChecks=[LONG_JOB])
    (setup,) = blocks(ROOT / "docs/reference/clients.md", "python")

    created = create_from_python(namespace, setup)

    assert created.returncode == 0, created
    assert here.exists("configmap", "settings")
    assert holdfast.webhook.metric("holdfast_decisions_total", policy=policy, verdict="wait") >= 1
    assert len(holdfast.runs(policy)) == 1


def test_without_that_setting_it_gives_up_at_the_first_429(gate, holdfast, latch, namespace):
    policy = gate(CONFIG_MAP, preDeployChecks=[latch.check()], maxWait="11s")
    defaults = "from kubernetes import client, config; api = config.new_client_from_config()"

    created = create_from_python(namespace, defaults)

    assert "ApiException: (429)" in created.stderr
    assert "check job has not finished" in created.stderr
    assert holdfast.webhook.metric("holdfast_decisions_total", policy=policy, verdict="wait") == 1


def test_kubectl_shows_no_reason_when_its_own_timeout_ends_the_wait(gate, latch, here):
    gate(CONFIG_MAP, preDeployChecks=[latch.check()])

    result = here("create", "configmap", "settings", "--request-timeout=5s", check=False)

    assert "context deadline exceeded" in result.stderr
    assert "check job" not in result.stderr
