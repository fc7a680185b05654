"""`overrides` choose the action by namespace, and `waivers` bound what a waiver lifts."""

from datetime import timedelta

import pytest

from tests.unit.admission.world import (
    ALWAYS,
    JOB,
    NEVER,
    NOW,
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
from webhook.admission.decision import Effect, Verdict
from webhook.kube.errors import ReadError
from webhook.policy.advice import advise
from webhook.policy.compiled import Policy

ENFORCED = {"namespaceSelector": {"matchLabels": {"gates": "enforced"}}, "action": "Deny"}


def effects(decision):
    return [found.effect for found in decision.findings]


def made(ago, **spec):
    glass = waiver(**spec)
    return glass.replace(metadata=glass.metadata.replace(creation_timestamp=NOW - ago))


@pytest.mark.parametrize(
    ("name", "labels", "effect"),
    [
        ("shop", {"gates": "enforced"}, Effect.WARNED),
        ("bank", {"gates": "enforced"}, Effect.DENIED),
        ("bank", {}, Effect.AUDITED),
        ("lab", {"stage": "late"}, Effect.DENIED),
        ("other", {"stage": "late"}, Effect.AUDITED),
        ("lab", {}, Effect.AUDITED),
    ],
)
def test_the_first_override_that_matches_replaces_the_action(world, name, labels, effect):
    both = {"namespaces": ["lab"], "namespaceSelector": {"matchLabels": {"stage": "late"}}, "action": "Deny"}
    overrides = [{"namespaces": ["shop"], "action": "Warn"}, ENFORCED, both]
    gate = policy(action="Audit", overrides=overrides, preDeployChecks=[NEVER])
    world.add(namespace(name, labels=labels))

    assert effects(world.decide(create(web(namespace=name)), gate, called=gate)) == [effect]


def test_a_job_runs_only_where_the_action_is_deny_and_keeps_its_key(world):
    gate = policy(action="Audit", overrides=[{"namespaces": ["shop"], "action": "Deny"}], preDeployChecks=[JOB])

    (run,) = world.decide(create(), gate).start
    elsewhere = world.decide(create(web(namespace="lab")), gate)

    assert (elsewhere.verdict, elsewhere.start) == (Verdict.ADMIT, [])
    assert run.spec.key == world.decide(create(), policy(preDeployChecks=[JOB])).start[0].spec.key


def test_what_goes_with_a_namespace_gets_that_namespaces_action(world):
    gate = policy(action="Audit", overrides=[ENFORCED], preDeleteChecks=[NEVER])
    strict, mild = namespace(labels={"gates": "enforced"}), namespace("lab")
    world.add(strict, mild, web(), web(namespace="lab"))

    assert effects(world.decide(delete(strict), gate)) == [Effect.DENIED]
    assert effects(world.decide(delete(mild), gate)) == [Effect.AUDITED]


def test_an_update_cannot_leave_a_sticky_match_by_choosing_a_milder_action_too(world):
    match = {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}
    gate = policy(match=match, action="Audit", overrides=[ENFORCED], preDeleteChecks=[NEVER])
    stored = namespace(labels={"tier": "prod", "gates": "enforced"})
    world.add(stored, web())

    assert effects(world.decide(update(stored, namespace()), gate)) == [Effect.DENIED]


def test_a_cluster_scoped_object_is_in_no_override(world):
    everywhere = {"namespaceSelector": {}, "action": "Audit"}
    gate = policy(kind="Node", overrides=[everywhere], preDeleteChecks=[NEVER])

    assert effects(world.decide(delete(make("Node", "one", "")), gate)) == [Effect.DENIED]


def test_labels_that_cannot_be_read_shut_the_gate_only_where_they_could_have(world):
    class Unreadable:
        def select(self, *_):
            raise ReadError("no access")

    world.reader = Unreadable()
    overrides = [{"namespaces": ["lab"], "action": "Warn"}, ENFORCED]
    gate = policy(action="Audit", overrides=overrides, preDeployChecks=[ALWAYS])

    assert "cannot tell what this request affects: no access" in world.decide(create(), gate).message
    assert world.decide(create(web(namespace="lab")), gate).findings == []


def test_another_policys_answer_takes_in_only_what_is_enforced(world):
    called = policy("first", preDeployChecks=[NEVER])
    other = policy("second", overrides=[{"namespaces": ["lab"], "action": "Warn"}], preDeployChecks=[NEVER])

    assert len(world.decide(create(), called, other, called=called).findings) == 2
    assert len(world.decide(create(web(namespace="lab")), called, other, called=called).findings) == 1


def test_a_broken_policy_keeps_its_overrides_and_its_limits(world):
    overrides = [{"namespaces": ["shop"], "action": "Deny"}]
    written = policy_object(action="Audit", overrides=overrides, waivers={"allowed": False}, preDeployChecks=[{}])
    world.waivers = [waiver()]

    assert world.decide(create(), Policy(written)).verdict is Verdict.DENY
    assert world.decide(create(web(namespace="lab")), Policy(written)).verdict is Verdict.ADMIT


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"overrides": [{"action": "Audit"}]}, "spec.overrides[0]: needs namespaces or a namespaceSelector"),
        ({"overrides": [ENFORCED | {"namespaceSelector": {"matchLabels": {"a b": "c"}}}]}, "is not a label key"),
        ({"waivers": {"maxDuration": "0s"}}, "spec.waivers.maxDuration: must be more than 0s"),
    ],
)
def test_a_mistake_is_named(spec, problem):
    (found,) = Policy(policy_object(preDeployChecks=[NEVER], **spec)).problems
    assert problem in str(found)


def test_lint_names_an_override_that_never_applies():
    overrides = [{"namespaces": ["shop"], "action": "Warn"}, {"namespaces": ["shop", "shpo"], "action": "Audit"}]
    gate = policy(match={"namespaces": ["shop"]}, overrides=overrides, preDeployChecks=[NEVER])

    assert list(map(str, advise(gate))) == [
        "spec.overrides[1].namespaces[0]: an earlier override names shop, and the first that matches counts",
        "spec.overrides[1].namespaces[1]: this policy does not match namespace shpo",
    ]


@pytest.mark.parametrize("named", ["shop", "*"])
def test_no_waiver_lifts_a_policy_that_allows_none_and_the_denial_says_so(world, named):
    world.waivers = [waiver(policy=named)]

    decision = world.decide(create(), policy(waivers={"allowed": False}, preDeployChecks=[NEVER, ALWAYS]))

    assert decision.verdict is Verdict.DENY
    assert decision.warnings == [
        "policy shop, check never is not lifted by GateWaiver glass: the policy allows no waivers"
    ]


def test_max_duration_counts_from_the_waivers_creation(world):
    gate = policy(waivers={"maxDuration": "30m"}, preDeployChecks=[NEVER])
    world.waivers = [made(timedelta(minutes=29), expiresAt=NOW + timedelta(days=3650))]

    assert "until 2030-01-02T03:05:05Z" in world.decide(create(), gate).warnings[0]
    world.wait(minutes=1)
    decision = world.decide(create(), gate)
    assert decision.verdict is Verdict.DENY
    assert decision.warnings[0].endswith("the policy allows a waiver for at most 30m")

    world.waivers.append(made(timedelta()))
    assert effects(world.decide(create(), gate)) == [Effect.WAIVED]


def test_max_duration_does_not_lengthen_a_waiver(world):
    world.waivers = [made(timedelta(), expiresAt=NOW + timedelta(minutes=1))]
    world.wait(minutes=1)

    decision = world.decide(create(), policy(waivers={"maxDuration": "30m"}, preDeployChecks=[NEVER]))

    assert effects(decision) == [Effect.DENIED]
