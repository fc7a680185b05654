"""What 500 Gates in 500 namespaces cost a write that none of them matches."""

import itertools
import statistics
from collections.abc import Callable

import orjson

from bench import manifests
from bench.report import Figure, Report
from bench.stage import Stage
from bench.timing import Action, interleave
from hack.host import progress, wait_until
from webhook.api import names
from webhook.controller.policies.gate_entries import SHARED_LABEL
from webhook.kube.resources import CLUSTER_ROLES, CONFIG_MAPS, GATES, NAMESPACES, WEBHOOK_CONFIGURATIONS, Resource
from webhook.meta.objects import Json, dig, find_condition, name_of, namespace_of

TEAMS = 500
_BINDINGS = Resource("rbac.authorization.k8s.io", "v1", "rolebindings", "RoleBinding")
_READ = "a read"
_BLOCKS = 5
# Gates share a webhook only if their kinds and operations are the same. These make 24 combinations.
_CHECK_LISTS = (("preDeployChecks", "preDeleteChecks"), ("preDeployChecks",), ("preDeleteChecks",))
_KINDS = (("apps", "StatefulSet"), ("", "Service"), ("", "PersistentVolumeClaim"))
_OTHER_KINDS = [kinds for count in range(len(_KINDS) + 1) for kinds in itertools.combinations(_KINDS, count)]


def measure(stage: Stage, report: Report) -> None:
    teams = _onboard(stage)
    actions = _requests(stage, gated=teams[0], ungated=stage.namespace("no-team"))

    def medians() -> list[dict[str, float]]:
        blocks = (interleave(actions, stage.times(300)) for _ in range(_BLOCKS))
        return [{name: timings.p50 for name, timings in block.items()} for block in blocks]

    # The two states cannot be interleaved, so the one with Gates is measured between two without.
    without = medians()
    progress(f"Registering {TEAMS} Gates")
    stage.create_all(GATES, itertools.starmap(_gate, enumerate(teams)))
    _wait(lambda: all(dig(find_condition(gate, "Ready"), "status") == "True" for gate in stage.admin.list(GATES)))
    stage.proven(teams[0], f"policy {teams[0]}/{teams[0]}-gate")
    progress(f"They share {len(stage.admin.list(WEBHOOK_CONFIGURATIONS, labels=SHARED_LABEL))} configurations")
    with_gates = medians()
    for team in teams:
        stage.admin.delete(GATES, team, f"{team}-gate")
    _wait(lambda: not stage.admin.list(WEBHOOK_CONFIGURATIONS, labels=SHARED_LABEL))
    without += medians()

    none, many = (
        {name: statistics.median(block[name] for block in blocks) for name in actions}
        for blocks in (without, with_gates)
    )
    for name in [name for name in actions if name != _READ]:
        detail = f"{many[name]:.2f} ms against {none[name]:.2f}; a read {many[_READ]:.2f} against {none[_READ]:.2f}"
        report.add(Figure(f"with {TEAMS} Gates against none, {name}", many[name] / none[name], 1.25, None, detail))


def _requests(stage: Stage, *, gated: str, ungated: str) -> dict[str, Action]:
    """The read goes through no admission, so it shows how much the machine itself has changed."""

    def stored(resource: Resource, obj: Json) -> Action:
        """Each call changes the object, because the API server skips the write of one that is the same."""
        stage.admin.delete(resource, namespace_of(obj), name_of(obj))  # an earlier measurement's
        stage.admin.create(resource, obj)
        path, counts = resource.path(namespace_of(obj), name_of(obj)), itertools.count()

        def write() -> None:
            changed = obj | {"metadata": obj["metadata"] | {"labels": {"count": str(next(counts))}}}
            stage.user.action("PUT", path, orjson.dumps(changed))()

        return write

    elsewhere = manifests.deployment(ungated)
    return {
        "a dry run of a Deployment in another namespace": stage.user.deploying(elsewhere),
        "an empty ConfigMap beside a Gate": stored(CONFIG_MAPS, {"metadata": {"name": "small", "namespace": gated}}),
        "an empty ClusterRole": stored(CLUSTER_ROLES, {"metadata": {"name": "small"}}),
        _READ: stage.user.action("GET", NAMESPACES.path(name=ungated)),
    }


def _onboard(stage: Stage) -> list[str]:
    def binding(team: str) -> Json:
        role = {"apiGroup": _BINDINGS.group, "kind": "ClusterRole", "name": names.GATE_ACCOUNT}
        account = {"kind": "ServiceAccount", "name": names.GATE_ACCOUNT}
        return {"metadata": {"name": names.GATE_ACCOUNT, "namespace": team}, "roleRef": role, "subjects": [account]}

    teams = [f"team-{number}" for number in range(TEAMS)]
    existing = set(map(name_of, stage.admin.list(NAMESPACES)))
    new = [team for team in teams if team not in existing]
    stage.create_all(NAMESPACES, ({"metadata": {"name": team}} for team in new))
    stage.create_all(_BINDINGS, map(binding, new))
    # Until the controller manager has furnished them all, it would slow the first measurement and flatter the ratio.
    _wait(lambda: len(stage.admin.list(CONFIG_MAPS, fields="metadata.name=kube-root-ca.crt")) > TEAMS)
    return teams


def _gate(number: int, team: str) -> Json:
    """No two are alike. With delete checks, its webhook also has a rule for its Namespace."""
    lists = _CHECK_LISTS[number % len(_CHECK_LISTS)]
    other_kinds = _OTHER_KINDS[number % len(_OTHER_KINDS)]
    match = {
        "resources": [{"group": group, "kind": kind} for group, kind in (("apps", "Deployment"), *other_kinds)],
        "objectSelector": {"matchExpressions": [{"key": "ungated-by", "operator": "NotIn", "values": [team]}]},
    }
    spec = {"match": match} | {name: [manifests.CEL_CHECK] for name in lists}
    metadata = {"name": f"{team}-gate", "namespace": team}
    return {"apiVersion": GATES.api_version, "kind": GATES.kind, "metadata": metadata, "spec": spec}


def _wait(condition: Callable[[], bool]) -> None:
    wait_until(condition, "the teams and their Gates", 900, interval=3)
