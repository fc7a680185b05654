import random

import pytest

from tests.unit.admission.world import (
    ALWAYS,
    JOB,
    NEVER,
    NOW,
    POD,
    SOURCE,
    create,
    delete,
    make,
    namespace,
    policy_object,
    waiver,
    web,
)
from tests.unit.offline.scanning import Sources
from webhook.admission.decision import Verdict
from webhook.checks.objects.rules import Rules
from webhook.offline.scan.results import Result
from webhook.policy.compiled import Policy

FEW = {"name": "few", "require": [{"rule": "target.spec.replicas <= 2", "message": "too many"}]}
FLAG = {"name": "flag", "kind": "ConfigMap", "namespace": "$[[ target.metadata.namespace ]]"}


@pytest.fixture
def sources(world):
    made = Sources(world.lua)
    made.state.add([namespace(), namespace("bank", labels={"tier": "gold"})])
    made.state.add([web(), web(name="big", replicas=3), web(name="till", namespace="bank", replicas=4)])
    return made


def gate(*checks, **spec):
    return policy_object(preDeployChecks=list(checks), **spec)


def results(scan):
    return {uid.removeprefix("uid-"): result for uid, result in scan.objects.items()}


@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"action": "Audit"},
        {"action": "Warn"},
        {"onDryRun": "Warn"},
        {"overrides": [{"namespaces": ["shop"], "action": "Audit"}]},
    ],
)
def test_a_violation_is_a_denial_whatever_the_action(sources, spec):
    scan = sources.scan(gate(FEW, **spec))

    assert results(scan) == {"web": "Passed", "big": "Denied", "till": "Denied"}
    assert (scan.denied, scan.complete) == (2, True)


@pytest.mark.parametrize("seed", range(10))
def test_it_denies_just_what_the_webhook_would(world, seed):
    pick, sources = random.Random(seed).choice, Sources(world.lua)
    spaces = [namespace(name, labels={"tier": pick(["gold", "tin"])}) for name in ("a", "b", "kube-system")]
    flags = [make("ConfigMap", "flag", name, data={"limit": pick("123")}) for name in "ab"]
    objects = [
        web(name=f"web-{at}", namespace=pick(["a", "b", "kube-system"]), replicas=at % 5, labels={"app": pick("xy")})
        for at in range(30)
    ]
    limit = FLAG | {"require": [{"rule": "target.spec.replicas <= int(resource.data.limit)"}]}
    script = "function evaluate() return {healthy = target.spec.replicas <= tonumber(obj.data.limit)} end"
    checks = [FEW, limit, FLAG | {"script": script}, NEVER | {"when": "target.spec.replicas == 1"}]
    matches = [
        {},
        {"namespaces": ["a"]},
        {"namespaceSelector": {"matchLabels": {"tier": "gold"}}},
        {"objectSelector": {"matchLabels": {"app": pick("xy")}}},
    ]
    field, operation, request = pick([("preDeployChecks", "CREATE", create), ("preDeleteChecks", "DELETE", delete)])
    policies = [policy_object(name, match=pick(matches), **{field: [pick(checks)]}) for name in "pqr"]
    for state in (sources.state, world.state):
        state.add([*spaces, *flags, *objects])

    scan = sources.scan(*policies, operation=operation)

    compiled = list(map(Policy, policies))
    denied = {
        obj["metadata"]["uid"] for obj in objects if world.decide(request(obj), *compiled).verdict is Verdict.DENY
    }
    assert denied
    assert {uid for uid, result in scan.objects.items() if result.stops} == denied


def test_what_would_start_or_send_something_is_listed_and_not_run(sources):
    post = {"name": "post", "httpCheck": {"url": "http://tickets.test/open", "method": "POST"}}
    approval = {"name": "dba", "approval": {"groups": ["dba"]}}
    scan = sources.scan(gate(JOB, post, approval, ALWAYS | {"stableFor": "1m"}), namespace="bank")

    assert {item.check: (item.result, item.message) for item in scan.items} == {
        "job": ("NotRun", "was not run: a scan starts no Job"),
        "post": ("NotRun", "was not run: it would send a POST"),
        "dba": ("NotRun", "was not run: a scan starts no request for approval"),
        "always": ("NotRun", "was not run for its stableFor: a scan looks once"),
    }
    assert (scan.denied, sources.asked) == (0, {})


@pytest.mark.parametrize("waits", [{"timeout": "1m"}, {"stableFor": "1m"}])
def test_a_failing_check_that_would_wait_counts_as_a_denial(sources, waits):
    scan = sources.scan(gate(FEW | waits, action="Audit"), namespace="bank")

    assert (results(scan), scan.denied) == ({"till": "Held"}, 1)


def test_each_selection_query_and_call_is_made_once(sources):
    sources.state.add(web(name=f"web-{at}") for at in range(20))
    rate = {"name": "rate", "metricSource": SOURCE, "metricQueries": [{"name": "rate", "query": "up"}]}
    rate["require"] = [{"rule": "metrics.rate > double(target.spec.replicas)"}]
    get = {"name": "get", "httpCheck": {"url": "http://tickets.test/$[[ target.metadata.namespace ]]"}}
    tiered = {"namespaceSelector": {"matchExpressions": [{"key": "gone", "operator": "DoesNotExist"}]}}

    sources.scan(gate(FLAG, rate, get, match=tiered), gate(FLAG, rate, get, name="second"))

    assert sources.asked == {"ConfigMap": 2, "Namespace": 2, "up": 1, "GET /shop": 1, "GET /bank": 1}
    assert len(sources.listed) == 1


def test_selected_objects_are_judged_once_for_targets_that_are_alike_to_the_check(sources, monkeypatch):
    judged, judge = [], Rules.judge
    monkeypatch.setattr(Rules, "judge", lambda *arguments: judged.append(1) or judge(*arguments))
    sources.state.add([make("Node", "one", ""), *(web(name=f"web-{at}") for at in range(20))])

    scan = sources.scan(gate({"name": "nodes", "kind": "Node", "require": [{"rule": "target.spec.replicas < 4"}]}))

    assert (len(judged), scan.denied) == (3, 1)


@pytest.mark.parametrize("more", [{}, {"onError": "Pass"}, {"timeout": "1m"}])
def test_a_server_that_is_down_is_tried_once_and_is_neither_yes_nor_no(sources, more):
    sources.down = True
    scan = sources.scan(gate({"name": "get", "httpCheck": {"url": "http://a.test/$[[ request.name ]]"}} | more))

    assert (set(scan.objects.values()), scan.denied, scan.complete) == ({Result.UNKNOWN}, 0, False)
    assert sources.asked.total() == 1


def test_a_kind_that_cannot_be_listed_does_not_hide_the_others(sources):
    sources.forbidden.add("Secret")
    scan = sources.scan(gate(FEW), gate(NEVER, name="secrets", kind="Secret"))

    assert (scan.denied, scan.unread, scan.complete) == (2, ["secrets: you may not"], False)


def test_a_rule_that_fails_to_evaluate_denies_as_it_does_in_the_webhook(sources):
    assert sources.scan(gate({"name": "typo", "require": [{"rule": "target.spec.replica < 2"}]})).denied == 3


def test_a_waiver_counts_and_is_named(sources):
    scan = sources.scan(gate(FEW), waiver(target={"name": "big"}).to_json(), namespace="shop")

    assert results(scan) == {"web": "Passed", "big": "Waived"}
    assert "GateWaiver glass" in scan.items[0].message


def test_an_object_is_judged_as_new_and_so_without_its_status(sources):
    sources.state.add([web(status={"replicas": 1})])
    fresh = {"name": "fresh", "require": [{"rule": "!has(target.status.replicas) && !request.dryRun"}]}

    assert sources.scan(gate(fresh)).denied == 0
    assert results(sources.scan(policy_object(preDeleteChecks=[fresh]), operation="DELETE"))["web"] == "Denied"
    assert set(sources.scan(gate(NEVER | {"when": "oldTarget != null"})).objects.values()) == {Result.SKIPPED}


def test_what_kubernetes_itself_creates_is_skipped_and_what_is_terminating_is_left_out(sources):
    def pod(name, version, kind):
        owners = [{"apiVersion": version, "kind": kind, "controller": True}]
        return make("Pod", name, metadata={"ownerReferences": owners}, spec=POD)

    going = make("Pod", "going", metadata={"deletionTimestamp": NOW.isoformat()})
    sources.state.add([pod("own", "apps/v1", "StatefulSet"), pod("other", "apps.kruise.io/v1", "StatefulSet"), going])

    assert results(sources.scan(gate(NEVER, kind="Pod"))) == {"own": "Skipped", "other": "Denied"}


def test_a_gate_judges_its_own_namespace_and_only_that_is_listed(sources):
    team = gate(FEW) | {"kind": "Gate", "metadata": {"name": "few", "namespace": "bank"}}
    scan = sources.scan(team)

    assert [(str(policy), place, dict(counts)) for policy, place, counts in scan.summary()] == [
        ("bank/few", "bank", {"Denied": 1})
    ]
    assert [selection.namespace for selection in sources.listed] == ["bank"]


def test_a_namespace_is_in_itself_and_its_delete_takes_its_contents(sources):
    kinds = [{"kind": "Namespace"}, {"kind": "Node"}, {"group": "apps", "kind": "Deployment"}]
    check = FEW | {"when": "target.kind == 'Deployment'"}
    guard = policy_object(match={"resources": kinds}, preDeleteChecks=[check])
    scan = sources.scan(guard, gate(FEW, name="deploys"), namespace="bank", operation="DELETE")

    assert results(scan) == {"bank": "Denied", "till": "Denied"}
    assert scan.notes == [
        "not scanned, for lack of preDeleteChecks: deploys",
        "nodes are in no namespace; scan them with -A",
    ]
