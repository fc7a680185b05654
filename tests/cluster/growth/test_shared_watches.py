"""Policies share the watches that find deploys, and each still finds its own deploys and no others."""

from pathlib import Path

from tests.cluster.lifecycle.support import ALWAYS, next_second, targets
from tests.cluster.support.manifests import CONFIG_MAP, config_map, manifest
from tests.cluster.support.waiting import eventually
from webhook.kube.resources import CONFIG_MAPS, POLICIES

RBAC = "rbac.authorization.k8s.io"
READ = ["get", "list", "watch"]


def among(count, *namespaces):
    return {"namespaces": [*(f"absent-{number}" for number in range(count)), *namespaces]}


def finds(holdfast, policy, *names):
    eventually(lambda: targets(holdfast.runs(policy)) == sorted(names), timeout=60, message=f"runs of {policy}")


def threads(process):
    return len(list(Path(f"/proc/{process.popen.pid}/task").iterdir()))


def test_many_namespaces_and_policies_take_few_threads(gate, holdfast, namespace, other_namespace):
    before = threads(holdfast.controller)
    wide = gate(CONFIG_MAP, match=among(250, namespace) | {"names": ["web"]}, validateHealths=[ALWAYS])
    for number in range(20):
        match = {"namespaces": [f"alone-{number}"]}
        gate(CONFIG_MAP, name=f"{namespace}-{number}", match=match, validateHealths=[ALWAYS])

    holdfast.api.create(CONFIG_MAPS, config_map(other_namespace, "web"))
    holdfast.api.create(CONFIG_MAPS, config_map(namespace, "web"))

    finds(holdfast, wide, "web")
    assert holdfast.runs(wide)[0]["spec"]["target"]["namespace"] == namespace
    eventually(lambda: threads(holdfast.controller) < before + 10)


def test_a_policy_that_joins_a_watch_knows_what_was_there_and_outlasts_the_first(gate, holdfast, namespace):
    match = among(20, namespace) | {"names": ["old", "new", "last"]}
    first = gate(CONFIG_MAP, match=match, validateHealths=[ALWAYS])
    holdfast.api.create(CONFIG_MAPS, config_map(namespace, "old"))
    finds(holdfast, first, "old")
    next_second()

    plain = gate(CONFIG_MAP, name=f"{namespace}-plain", match=match, validateHealths=[ALWAYS])
    existing = gate(CONFIG_MAP, name=f"{namespace}-all", match=match, validateHealths=[ALWAYS], checkExisting=True)
    finds(holdfast, existing, "old")
    holdfast.api.patch(CONFIG_MAPS, namespace, "old", {"metadata": {"annotations": {"is": "no deploy"}}})
    holdfast.api.create(CONFIG_MAPS, config_map(namespace, "new"))
    finds(holdfast, plain, "new")

    holdfast.api.delete(POLICIES, "", first)
    holdfast.api.create(CONFIG_MAPS, config_map(namespace, "last"))
    finds(holdfast, plain, "new", "last")
    finds(holdfast, existing, "old", "new", "last")


def test_rights_in_only_the_named_namespaces_are_enough(
    cluster, gate, holdfast, kubectl, monkeypatch, namespace, widgets
):
    def grant(name, groups, verbs, only_in=None):
        rules = [{"apiGroups": groups, "resources": ["*"], "verbs": verbs}]
        role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}
        binding = {"roleRef": role, "subjects": [{"kind": "User", "name": namespace}]}
        kubectl.apply(manifest(f"{RBAC}/v1", "ClusterRole", None, name, rules=rules))
        kubectl.apply(
            manifest(f"{RBAC}/v1", "RoleBinding" if only_in else "ClusterRoleBinding", only_in, name, **binding)
        )

    groups = {version.partition("/")[0] for version in kubectl("api-versions").stdout.split()}
    grant(f"{namespace}-rest", ["", *groups - {widgets.resource.group}], ["*"])
    grant(f"{namespace}-here", [widgets.resource.group], READ, only_in=namespace)
    grant(f"{namespace}-everywhere", [widgets.resource.group], READ)
    with monkeypatch.context() as patched:
        patched.setenv("KUBECONFIG", str(cluster.user_kubeconfig(namespace)))
        holdfast.controller.restart("--max-runs=200")  # any flag has the next test start the usual one
    policy = gate(widgets.match, match=among(10, namespace), validateHealths=[ALWAYS])
    holdfast.api.create(widgets.resource, widgets.one("before"))
    finds(holdfast, policy, "before")

    kubectl("delete", "clusterrolebinding", f"{namespace}-everywhere")
    # A watch that is open keeps its rights until it is renewed.
    eventually(lambda: "at the cluster scope" in holdfast.controller.log, timeout=60)
    holdfast.api.create(widgets.resource, widgets.one("after"))
    finds(holdfast, policy, "before", "after")
