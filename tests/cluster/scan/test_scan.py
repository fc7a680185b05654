import csv
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import yaml

from tests.cluster.support.commands import streaming
from tests.cluster.support.manifests import CONFIG_MAP, DEPLOYMENT, NEVER, config_map, deployment, job_check, policy
from tests.cluster.support.outcomes import denial
from tests.cluster.support.reports import install_report_definitions
from tests.endpoint import Endpoint
from webhook.kube.resources import CONFIG_MAPS, JOBS
from webhook.offline.scan.listing import PAGE_SIZE

OWNED = {"name": "owned", "require": [{"rule": "has(target.metadata.labels.owner)", "message": "name an owner"}]}


def scan(holdfast, *arguments):
    done = holdfast.cli("scan", *arguments, "-o", "json", check=False)
    assert done.stderr == ""
    return done.returncode, json.loads(done.stdout)


def named(found, result):
    return [item["target"]["name"] for item in found["items"] if item["result"] == result]


def test_it_tells_what_deny_will_stop_and_starts_nothing(holdfast, gate, kubectl, namespace):
    cart = deployment(namespace, "cart", labels={"app": "cart"})
    kubectl.apply([cart, deployment(namespace, "web", labels={"owner": "ann"})])
    with closing(Endpoint()) as endpoint:
        calls = [{"name": verb.lower(), "httpCheck": {"url": endpoint.url, "method": verb}} for verb in ("GET", "POST")]
        overrides = [{"namespaces": [namespace], "action": "Warn"}]
        gate(DEPLOYMENT, action="Audit", overrides=overrides, preDeployChecks=[OWNED, job_check("true"), *calls])
        code, found = scan(holdfast, "-A")
        assert [asked.method for asked in endpoint.asked] == ["GET"]

    assert (code, named(found, "Denied"), named(found, "NotRun")) == (1, ["cart"], ["cart", "cart", "web", "web"])
    assert (holdfast.runs(), holdfast.api.list(JOBS, namespace), holdfast.events(namespace)) == ([], [], [])
    assert scan(holdfast, "-n", namespace, "--delete")[0] == 0

    live = kubectl("get", "deployment", "cart", "-n", namespace, "-o", "yaml").stdout
    assert (
        f"To see whether that passes: holdfast scan -n {namespace}" in holdfast.cli("check", "-f-", stdin=live).stdout
    )

    gate(DEPLOYMENT, preDeployChecks=[OWNED])
    kubectl("delete", "deployment", "cart", "-n", namespace)
    assert found["items"][0]["message"] in denial(kubectl.apply(cart, check=False))
    assert scan(holdfast, "-n", namespace)[0] == 0


def test_a_team_scans_its_gate_and_is_told_what_it_may_not_read(holdfast, gate, team, kubectl):
    kubectl.apply([config_map(team.namespace, "kept", labels={"owner": "ann"}), config_map(team.namespace, "loose")])
    kept = {"name": "kept", "require": [{"rule": "!has(target.metadata.labels)"}]}
    name = team.gate(CONFIG_MAP, action="Audit", deletionProtection=False, preDeleteChecks=[kept])
    gate(DEPLOYMENT, preDeployChecks=[NEVER])
    as_team = "-n", team.namespace, "--kubeconfig", team.kubeconfig("view")

    code, found = scan(holdfast, *as_team, "--delete")

    assert (code, named(found, "Denied"), found["summary"][0]["policy"]) == (1, ["kept"], name)
    assert "gatepolicies.holdfast.dev: you may not list them" in found["notRead"]
    assert scan(holdfast, *as_team)[0] == 2
    assert named(scan(holdfast, "-A", "--delete")[1], "Denied") == ["kept"]


def test_many_pages_make_one_result_and_a_report_that_can_be_applied(holdfast, kubectl, namespace, tmp_path):
    count = PAGE_SIZE + 20
    objects = (config_map(namespace, f"item-{at}", labels={"app": "x"}) for at in range(count))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda obj: holdfast.api.create(CONFIG_MAPS, obj), objects))
    long = {"name": "long", "require": [{"rule": "false", "message": "<" * 900}]}
    match = {"resources": [CONFIG_MAP], "objectSelector": {"matchLabels": {"app": "x"}}}
    (file := tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy("long", match=match, preDeployChecks=[long])))
    arguments = "scan", "-n", namespace, "-p", file
    install_report_definitions(kubectl)

    rows = list(csv.DictReader(holdfast.cli(*arguments, "-o", "csv", check=False).stdout.splitlines()))
    assert sorted(row["name"] for row in rows) == sorted(f"item-{at}" for at in range(count))

    kubectl.apply(holdfast.cli(*arguments, "-o", "report", check=False).stdout)
    assert kubectl.json("get", "reports.openreports.io", "holdfast-scan", "-n", namespace)["summary"]["fail"] == count

    with streaming(*arguments, terminal=True) as terminal:
        assert terminal.wait() == 1
        assert f"Scanning configmaps in {namespace}" in terminal.text
        assert terminal.text.rstrip().endswith(
            f"{count} objects in namespace {namespace} would be denied if created now."
        )


def test_a_mistake_is_an_error_and_never_an_empty_result(holdfast, namespace):
    for arguments, cause in (
        (("-n", "no-such"), "there is no Namespace no-such"),
        (("-n", namespace, "-A"), "not both"),
        (("-p", "no-such.yaml"), "no-such.yaml"),
    ):
        done = holdfast.cli("scan", *arguments, check=False)
        assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True), done
