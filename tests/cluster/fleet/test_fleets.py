"""Checks in a second cluster that has its own kubelet. Where a test needs several, that one plays them all."""

import json
from contextlib import closing

import pytest

from tests.cluster.lifecycle.support import runs_reach, status_reaches
from tests.cluster.support.fleets import JOB_RULES, SVELTOS_CLUSTERS, Link
from tests.cluster.support.manifests import CONFIG_MAP, config_map, job_check, manifest, pod_spec
from tests.cluster.support.outcomes import denial, run_saying
from tests.cluster.support.waiting import eventually
from webhook.kube.resources import CONFIG_MAPS, JOBS, RESULTS
from webhook.meta.objects import dig

PROD = {"env": "prod"}
ARGO = {"argocd.argoproj.io/secret-type": "cluster"}
OWN_NAMESPACE = "$[[ target.metadata.namespace ]]"


def in_prod(namespace, check, source="Secret", **more):
    return check | {"clusterSelector": {"source": source, "namespace": namespace, "matchLabels": PROD}} | more


def entries(run):
    return {each["name"]: each for each in run["status"]["checks"][0]["clusters"]}


def faults(holdfast, policy, count):
    found = status_reaches(holdfast, policy, "failedClusters", count)
    return {each["clusterRef"]["name"]: each["failureMessage"] for each in found}


@pytest.mark.parametrize("show_logs", [True, None])
def test_a_deploy_waits_for_a_probe_in_every_selected_cluster_and_a_denial_names_the_one_that_failed(
    gate, holdfast, kubectl, namespace, managed, inventory, show_logs
):
    inventory.secret("east", PROD, kubeconfig=managed.kubeconfig())
    inventory.secret("west", PROD | ARGO, **managed.as_argo_cd_keeps_it())
    inventory.secret("lab", kubeconfig="not selected")
    pod = pod_spec(
        'echo "probing $WHERE"; [ "$WHERE" = east ]', env=[{"name": "WHERE", "value": "$[[ cluster.name ]]"}]
    )
    probe = {"name": "probe", "jobCheck": {"pod": pod, "showLogs": show_logs}}
    name = gate(CONFIG_MAP, preDeployChecks=[in_prod(namespace, probe)])
    assert status_reaches(holdfast, name, "matchingClusters", 2) == [{"name": "east"}, {"name": "west"}]

    message = denial(kubectl.apply(config_map(namespace), check=False))

    assert f"cluster west: Job {namespace}/probe-" in message
    assert "cluster east" not in message
    assert ("probing west" in message) == bool(show_logs)
    (run,) = holdfast.runs(name)
    assert {name: each["result"] for name, each in entries(run).items()} == {"east": "Passed", "west": "Failed"}
    run_name = run["metadata"]["name"]
    eventually(lambda: dig(holdfast.api.get(RESULTS, namespace, run_name), "status", "result") == "Failed")
    result = json.dumps(holdfast.api.get(RESULTS, namespace, run_name)["status"]["checks"][0]["clusters"])
    assert "exited 1" in result
    assert ("probing west" in result) == bool(show_logs)
    assert "access" not in result
    status = holdfast.cli("status", run_name, check=False).stdout
    assert "cluster east: Passed" in status
    assert "cluster west: Failed" in status
    assert holdfast.cli("logs", run_name).stdout.splitlines() == ["[east] probing east", "[west] probing west"]
    assert holdfast.api.list(JOBS, namespace) == []
    managed.wait_until_empty()


def test_deleting_a_sveltos_cluster_waits_for_a_job_there_that_a_template_names_here(
    gate, holdfast, kubectl, namespace, managed, inventory
):
    inventory.sveltos("east", managed.kubeconfig())
    job = {"kind": "Job", "spec": {"template": {"spec": pod_spec(f"echo dumping; {managed.latch.script}")}}}
    holdfast.api.apply(CONFIG_MAPS, config_map(namespace, "backup-east", job=json.dumps(job)))
    backup = {
        "name": "backup",
        "clusterSelector": {"source": "Sveltos", "namespace": OWN_NAMESPACE, "name": "$[[ target.metadata.name ]]"},
        "jobCheck": {"jobRef": {"kind": "ConfigMap", "namespace": OWN_NAMESPACE, "name": "backup-$[[ cluster.name ]]"}},
    }
    gate({"group": SVELTOS_CLUSTERS.group, "kind": SVELTOS_CLUSTERS.kind}, preDeleteChecks=[backup])

    deleting = kubectl.start("delete", "sveltoscluster", "east", "-n", namespace)

    assert managed.latch.wait_for(1) == ["east"]
    (job,) = managed.jobs()
    assert "ownerReferences" not in job["metadata"]
    assert job["spec"]["activeDeadlineSeconds"] <= 300 < job["spec"]["ttlSecondsAfterFinished"]
    eventually(
        lambda: holdfast.cli("logs", "sveltoscluster/east", "-n", namespace, check=False).stdout == "[east] dumping\n"
    )
    assert deleting.running
    managed.latch.open()
    deleting.wait()
    managed.wait_until_empty()


def test_a_cluster_that_cannot_run_the_job_is_named_before_any_request_and_clears_by_itself(
    gate, holdfast, namespace, managed, inventory
):
    plugin = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}}
    with closing(Link(managed.cluster.apiserver)) as link:
        link.state = "cut"
        inventory.cluster_api("fine", managed.kubeconfig(), PROD)
        inventory.cluster_api("down", managed.kubeconfig(link=link), PROD)
        inventory.cluster_api("strict", managed.kubeconfig({"token": managed.token("guest", [])}), PROD)
        inventory.cluster_api("cloud", managed.kubeconfig(plugin), PROD)
        name = gate(CONFIG_MAP, preDeployChecks=[in_prod(namespace, job_check("true"), "ClusterAPI")])

        found = faults(holdfast, name, 3)

        assert link.url in found["down"]
        assert 'resources: ["jobs"], verbs: [create, get, delete]}' in found["strict"]
        assert "`exec` is refused; embed a token" in found["cloud"]
        link.state = "up"
        managed.grant("guest", JOB_RULES)
        inventory.cluster_api("cloud", managed.kubeconfig(), PROD)
        assert faults(holdfast, name, 0) == {}
    assert managed.jobs() == []


def test_a_silent_cluster_takes_no_place_from_another_and_the_set_stays_as_it_began(
    gate, holdfast, kubectl, namespace, managed, inventory
):
    with closing(Link(managed.cluster.apiserver)) as link:
        link.state = "silent"
        inventory.secret("a-silent", PROD, kubeconfig=managed.kubeconfig(link=link))
        for cluster in ("b", "c"):
            inventory.secret(cluster, PROD, kubeconfig=managed.kubeconfig())
        name = gate(CONFIG_MAP, preDeployChecks=[in_prod(namespace, managed.latch.check(), maxParallel=1)])
        applying = kubectl.start("apply", "-f", "-", stdin=config_map(namespace))

        managed.latch.wait_for(1)
        run_saying(holdfast, name, "queued: maxParallel is 1")
        assert len(managed.jobs()) == 1
        inventory.secret("late", PROD, kubeconfig="not a kubeconfig")
        managed.latch.open()
        run_saying(holdfast, name, "2 of 3 clusters have passed")
        assert applying.running
        link.state = "up"
        applying.wait()
    assert managed.latch.calls == 3


def test_jobs_run_there_after_a_deploy_and_after_a_delete(gate, holdfast, kubectl, namespace, managed, inventory):
    inventory.secret("east", PROD, kubeconfig=managed.kubeconfig())
    check = in_prod(namespace, managed.latch.check())
    name = gate(CONFIG_MAP, match={"names": ["settings"]}, validateHealths=[check], postDeleteChecks=[check])
    managed.latch.open()

    kubectl.apply(config_map(namespace))
    runs_reach(holdfast, name, "Passed", phase="PostDeploy")
    managed.latch.refuse("settings")
    kubectl("delete", "configmap", "settings", "-n", namespace)

    (run,) = runs_reach(holdfast, name, "Failed", phase="PostDelete")
    assert entries(run)["east"]["exitCode"] == 1
    assert managed.latch.calls == 2


def test_a_resource_is_created_there_and_a_selection_waits_for_each_cluster(
    gate, holdfast, kubectl, namespace, managed, inventory
):
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]
    for cluster in ("east", "west"):
        inventory.secret(cluster, PROD, kubeconfig=managed.kubeconfig({"token": managed.token("maker", rules)}))
    order = manifest("v1", "ConfigMap", None, "order", labels={"order": "$[[ cluster.name ]]"})
    created = {"name": "order", "resourceCheck": {"manifest": order, "passWhen": "has(resource.data)", "keep": False}}
    selected = {"name": "ready", "kind": "ConfigMap", "namespace": namespace, "timeout": "5m"}
    selected |= {"resourceName": "ready-$[[ cluster.name ]]"}
    name = gate(CONFIG_MAP, preDeployChecks=[in_prod(namespace, selected), in_prod(namespace, created)])
    managed.api.apply(CONFIG_MAPS, config_map(namespace, "ready-east"))
    applying = kubectl.start("apply", "-f", "-", stdin=config_map(namespace))

    run = run_saying(holdfast, name, "cluster west: found no ConfigMap named ready-west")
    assert {name: each["result"] for name, each in entries(run).items()} == {"east": "Passed", "west": "Running"}
    managed.api.apply(CONFIG_MAPS, config_map(namespace, "ready-west"))
    for cluster in ("east", "west"):
        (made,) = eventually(
            lambda cluster=cluster: managed.api.list(CONFIG_MAPS, namespace, labels=f"order={cluster}")
        )
        assert "ownerReferences" not in made["metadata"]
        assert applying.running
        managed.api.patch(CONFIG_MAPS, namespace, made["metadata"]["name"], {"data": {"done": "yes"}})

    applying.wait()
    eventually(lambda: not managed.api.list(CONFIG_MAPS, namespace, labels="order"))
