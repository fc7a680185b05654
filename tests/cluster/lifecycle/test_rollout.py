"""Moving a policy from Audit to Deny namespace by namespace, and limits on its waivers."""

import json

from tests.cluster.lifecycle.support import waiver
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map
from tests.cluster.support.outcomes import denial
from tests.cluster.support.waiting import eventually


def test_a_label_moves_a_namespace_to_deny_at_once_and_its_cascade_too(gate, holdfast, here, namespace):
    overrides = [{"namespaceSelector": {"matchLabels": {"gates": "enforced"}}, "action": "Deny"}]
    policy = gate(CONFIG_MAP, action="Audit", overrides=overrides, preDeployChecks=[NEVER], preDeleteChecks=[NEVER])
    assert here.apply(config_map(namespace)).stderr == ""

    here("label", "namespace", namespace, "gates=enforced")
    assert "check never failed" in denial(here.apply(config_map(namespace, "late"), check=False))
    assert "check never failed" in denial(here("delete", "namespace", namespace, "--wait=false", check=False))
    assert "Deny in namespaces labelled gates=enforced" in holdfast.cli("status", policy).stdout
    assert json.loads(holdfast.cli("status", policy, "-o", "json").stdout)["policies"][0]["overrides"] == overrides

    here("label", "namespace", namespace, "gates-")
    here("delete", "configmap/settings")


def test_a_waiver_of_everything_neither_lifts_nor_cancels_what_allows_none(gate, holdfast, here, namespace, latch):
    policy = gate(CONFIG_MAP, waivers={"allowed": False}, maxWait="0s", preDeployChecks=[latch.check()])
    here.apply(waiver(namespace, "*", target={"namespace": namespace}))

    refused = here.apply(config_map(namespace), check=False)
    assert "has not finished" in refused.stderr
    assert "the policy allows no waivers" in refused.stderr
    assert "holdfast waive" not in holdfast.cli("status", policy).stdout
    named = holdfast.cli("waive", policy, "--for", "5m", "--reason", "incident", check=False)
    assert f"policy {policy} allows no waivers" in named.stderr

    latch.open()
    eventually(lambda: here.apply(config_map(namespace), check=False).returncode == 0, timeout=90)
    assert [run["status"]["result"] for run in holdfast.runs()] == ["Passed"]


def test_a_long_waiver_stops_lifting_after_max_duration(gate, holdfast, here, namespace):
    policy = gate(CONFIG_MAP, waivers={"maxDuration": "1h"}, preDeployChecks=[NEVER])
    too_long = holdfast.cli("waive", policy, "--for", "2h", "--reason", "incident", check=False)
    assert f"policy {policy} allows a waiver for at most 1h" in too_long.stderr
    here.apply(waiver(namespace, policy))
    assert "is waived" in here.apply(config_map(namespace)).stderr

    gate(CONFIG_MAP, waivers={"maxDuration": "1s"}, preDeployChecks=[NEVER])

    eventually(
        lambda: "at most 1s" in here.apply(config_map(namespace, "late"), "--dry-run=server", check=False).stderr
    )
    denial(here.apply(config_map(namespace, "late"), check=False))
