"""Which requests are gated."""

import pytest

from tests.unit.admission.world import (
    JOB,
    NEVER,
    create,
    delete,
    make,
    namespace,
    policy,
    policy_object,
    update,
    waiver,
    web,
)
from webhook.api.run import JobRecord, Result
from webhook.kube.errors import ReadError
from webhook.policy.compiled import Policy

SHUT = {"preDeployChecks": [NEVER], "preDeleteChecks": [NEVER]}
GOING = {"deletionTimestamp": "2030-01-01T00:00:00Z"}
SYSTEM = "system:serviceaccount:kube-system:"
GATED = {"gated": "yes"}
BY_LABEL = {"matchLabels": GATED}
CRD = make("CustomResourceDefinition", "widgets.example.com", "") | {
    "apiVersion": "apiextensions.k8s.io/v1",
    "spec": {"group": "example.com", "names": {"kind": "Widget"}, "scope": "Namespaced"},
}


class Forbidden:
    def select(self, *_):
        raise ReadError("forbidden")


@pytest.mark.parametrize(
    ("match", "target", "verdict"),
    [
        ({}, web(), "Deny"),
        ({}, web() | {"apiVersion": "apps/v2"}, "Deny"),
        ({}, web() | {"apiVersion": "example.com/v1"}, "Admit"),
        ({"namespaces": ["shop"], "names": ["web"]}, web(), "Deny"),
        ({"namespaces": ["shop"], "names": ["api"]}, web(), "Admit"),
        ({"namespaces": ["other"]}, web(), "Admit"),
        ({"objectSelector": BY_LABEL}, web(labels=GATED), "Deny"),
        ({"objectSelector": BY_LABEL}, web(), "Admit"),
        ({"namespaceSelector": BY_LABEL}, web(), "Deny"),
        ({"namespaceSelector": BY_LABEL}, web(namespace="plain"), "Admit"),
        ({}, web(namespace="kube-system"), "Admit"),
        ({"namespaces": ["kube-system"]}, web(namespace="kube-system"), "Deny"),
        ({"namespaces": ["holdfast-system"]}, web(namespace="holdfast-system"), "Admit"),
        ({}, web(namespace="holdfast-jobs"), "Admit"),
    ],
)
def test_every_part_of_a_match_must_hold(world, match, target, verdict):
    world.add(namespace(labels=GATED), namespace("plain"))
    gate = policy(match=match, **SHUT)
    assert world.decide(create(target), gate).verdict == world.decide(delete(target), gate).verdict == verdict


@pytest.mark.parametrize(
    ("asked", "verdict"),
    [
        (update(web(), web("web:2")), "Deny"),
        (update(web(), web()), "Admit"),
        (update(web(), web(metadata={"finalizers": ["a"]}, status={"replicas": 1})), "Admit"),
        (update(web(), web(replicas=2), subresource="scale"), "Admit"),
        (update(web(metadata=GOING), web("web:2", metadata=GOING)), "Admit"),
        (delete(web(metadata=GOING)), "Admit"),
        (create(web(metadata=GOING)), "Deny"),
        (create(user="system:kube-controller-manager"), "Admit"),
        (create(user="system:node:a"), "Admit"),
        (create(user=f"{SYSTEM}deployment-controller"), "Admit"),
        (create(user=f"{SYSTEM}helm-controller"), "Deny"),
        (create(user="system:serviceaccount:shop:deployment-controller"), "Deny"),
        (create(user="system:serviceaccount:holdfast-system:holdfast-controller"), "Admit"),
        (delete(user=f"{SYSTEM}generic-garbage-collector"), "Deny"),
        (delete(user=f"{SYSTEM}namespace-controller"), "Admit"),
    ],
)
def test_only_deploys_and_deletes_are_gated(world, asked, verdict):
    assert world.decide(asked, policy(**SHUT)).verdict == verdict


def test_a_gate_on_pods_binds_users_only(world):
    gate = policy(kind="Pod", **SHUT)
    assert world.decide(delete(make("Pod")), gate).verdict == "Deny"
    assert world.decide(delete(make("Pod"), user=f"{SYSTEM}replicaset-controller"), gate).verdict == "Admit"


def test_the_garbage_collector_is_free_in_a_terminating_namespace_and_users_are_not(world):
    world.add(namespace(metadata=GOING))
    assert world.decide(delete(user=f"{SYSTEM}generic-garbage-collector"), policy(**SHUT)).verdict == "Admit"
    assert world.decide(delete(), policy(**SHUT)).verdict == "Deny"


def test_entering_the_match_is_a_deploy(world):
    gate = policy(match={"objectSelector": BY_LABEL}, preDeployChecks=[NEVER])
    assert world.decide(update(web(), web(labels=GATED)), gate).verdict == "Deny"


@pytest.mark.parametrize("subresource", ["", "status"])
@pytest.mark.parametrize(
    ("checks", "sticky", "verdict"),
    [
        ("preDeleteChecks", None, "Deny"),
        ("preDeleteChecks", False, "Admit"),
        ("preDeployChecks", None, "Admit"),
        ("preDeployChecks", True, "Deny"),
    ],
)
def test_an_object_cannot_leave_a_sticky_match(world, checks, sticky, verdict, subresource):
    gate = policy(match={"objectSelector": BY_LABEL, "sticky": sticky}, **{checks: [NEVER]})
    assert world.decide(update(web(labels=GATED), web(), subresource=subresource), gate).verdict == verdict


def test_a_namespace_cannot_take_its_objects_out_of_a_sticky_match(world):
    gate, unlabel = policy(match={"namespaceSelector": BY_LABEL}, **SHUT), update(namespace(labels=GATED), namespace())
    assert world.decide(unlabel, gate, called=gate).verdict == "Admit"
    world.add(web())
    assert "would take Deployment shop/web out of its gate" in world.decide(unlabel, gate, called=gate).message


def test_only_a_waiver_of_all_checks_lifts_sticky(world):
    gate, leave = policy(match={"objectSelector": BY_LABEL}, **SHUT), update(web(labels=GATED), web())
    world.waivers = [waiver(checks=["never"])]
    assert world.decide(leave, gate).verdict == "Deny"
    world.waivers = [waiver()]
    assert world.decide(leave, gate).verdict == "Admit"


@pytest.mark.parametrize("container", [namespace(), CRD])
def test_deleting_a_namespace_or_crd_runs_the_checks_of_what_would_go(world, container):
    world.add(make("Widget", "a"), make("Widget", "going", metadata=GOING), make("Widget", "b", "other"))
    match = {"namespaces": ["shop"]}
    denial = world.decide(delete(container), policy(kind="Widget", match=match, **SHUT)).message
    assert denial == "Widget shop/a: policy shop, check never failed: Widget shop/a: no"
    spared = policy(kind="Widget", match=match, preDeleteChecks=[NEVER | {"cascade": False}])
    assert world.decide(delete(container), spared).verdict == "Admit"
    assert world.decide(delete(make("Widget", "a")), spared).verdict == "Deny"


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_cascade_of_over_fifty_runs_is_denied(world, dry_run):
    gate, asked = policy(preDeleteChecks=[JOB]), delete(namespace(), dry_run=dry_run)
    world.add(*(web(name=f"web-{index}") for index in range(50)))
    assert len(world.decide(asked, gate, called=gate).start) == (0 if dry_run else 50)
    assert world.decide(asked, gate, called=gate).verdict != "Deny"
    world.add(web())
    decision = world.decide(asked, gate, called=gate)
    assert (decision.verdict, decision.start) == ("Deny", [])
    assert "Delete the contents first" in decision.message


def test_a_cascade_that_cannot_be_listed_is_denied_unless_it_is_only_recorded(world):
    world.reader = Forbidden()
    assert "cannot tell" in world.decide(delete(namespace()), policy(**SHUT)).message
    assert world.decide(delete(namespace()), policy(postDeleteChecks=[NEVER])).verdict == "Admit"


@pytest.mark.parametrize(("action", "effect"), [("Warn", "Warned"), ("Deny", "Denied")])
def test_a_crd_whose_objects_cannot_be_listed_gets_the_strictest_action_of_any_namespace(world, action, effect):
    world.reader = Forbidden()
    gate = policy(kind="Widget", action="Audit", overrides=[{"namespaces": ["shop"], "action": action}], **SHUT)
    assert [found.effect for found in world.decide(delete(CRD), gate).findings] == [effect]


@pytest.mark.parametrize("checks", ["validateHealths", "preDeleteChecks"])
def test_a_failed_read_denies_no_create_that_the_policy_does_not_gate(world, checks):
    world.reader = Forbidden()
    assert world.decide(create(), policy(match={"namespaceSelector": BY_LABEL}, **{checks: [NEVER]})).findings == []


def test_a_job_is_holdfasts_own_only_if_its_run_says_so(world):
    run = world.store(world.decide(create(), policy(preDeployChecks=[JOB])).start[0], Result.RUNNING)
    run.status.checks[0] = run.status.checks[0].replace(job=JobRecord(namespace="shop", name="job-x7k2p"))
    world.edit(run)
    gate, label = policy("jobs", "Job", **SHUT), {"holdfast.dev/run": run.name}
    assert world.decide(create(make("Job", "job-x7k2p", labels=label)), gate).verdict == "Admit"
    assert world.decide(create(make("Job", "forged", labels=label)), gate).verdict == "Deny"
    assert world.decide(delete(make("Job", "job-x7k2p", labels=label)), gate).verdict == "Deny"


@pytest.mark.parametrize("fault", [{"preDeployChecks": [{"name": "a", "script": "("}]}, {"maxWait": 1}, {"action": 1}])
def test_a_broken_policy_denies_only_its_own_match(world, fault):
    gate = Policy(policy_object(match={"namespaces": ["shop"]}, **SHUT | fault))
    assert "does not compile" in world.decide(create(), gate).message
    assert world.decide(create(web(namespace="other")), gate).verdict == "Admit"


def test_a_broken_audit_policy_does_not_start_denying(world):
    assert world.decide(create(), Policy(policy_object(action="Audit", maxWait=1, **SHUT))).verdict == "Admit"
