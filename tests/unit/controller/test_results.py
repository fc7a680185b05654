"""What a result holds, where it belongs, and which reruns it can ask for."""

import json
from dataclasses import replace
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest

from tests.unit.cli.builders import NOW, WEB, policy, run
from webhook.api.result import MAX_RESULT_BYTES, LatestDeploy
from webhook.api.run import CheckRef, CheckStatus, Phase, Result, Target
from webhook.checks.job.excerpt import GAP, MAX_EXCERPT_BYTES, excerpt_of
from webhook.controller.results.content import spec_of, status_of
from webhook.controller.results.deploys import Deploys, NotListedError
from webhook.controller.results.namespaces import NamespaceState
from webhook.controller.results.reruns import to_revoke
from webhook.policy.compiled import Policy
from webhook.policy.fingerprint import fingerprint_of
from webhook.policy.store import PolicyStore
from webhook.runs.deploys import ObservedRevision

OBSERVED = ObservedRevision(WEB, "a", {}, covered=True, deployed=True, fingerprint="now")
UNLISTED = object()


@pytest.mark.parametrize("character", ["x", "<", '"', "\N{ROCKET}"])
def test_the_largest_result_fits_and_keeps_both_ends_of_the_log(character):
    passed = [CheckStatus(name=f"{n:063}", result=Result.PASSED, message=character * 4096) for n in range(63)]
    log = excerpt_of(f"the cause\n{character * 1_000_000}\nthe end")
    failed = CheckStatus(name="job", result=Result.FAILED, log=log, log_tail=log[-2048:], show_log=True)

    status = status_of(run("Failed", status={"checks": [*passed, failed]}), None)

    as_kubectl_prints = json.dumps(status.to_json(), indent=4, ensure_ascii=False).replace("<", "\\u003c")
    assert len(as_kubectl_prints.encode()) < MAX_RESULT_BYTES - 8192
    assert (status.checks[-1].log[:10], status.checks[-1].log[-8:]) == ("the cause\n", "\nthe end")


def test_an_excerpt_is_the_whole_of_a_short_log_and_harmless():
    assert excerpt_of("one\r\n\x1b[2Jtwo\n") == "one\ntwo"
    long = excerpt_of("\N{ROCKET}" * MAX_EXCERPT_BYTES)
    assert (len(long.encode()) <= MAX_EXCERPT_BYTES, set(long.replace(GAP, ""))) == (True, {"\N{ROCKET}"})


@pytest.mark.parametrize("show_log", [None, False])
def test_nothing_that_only_an_admin_may_read_is_published(show_log):
    check = CheckStatus(name="job", log="private", log_tail="private", last_failure="private", show_log=show_log)
    secret = run(
        target=Target(kind="Secret", namespace="shop", name="login"),
        revision="private",
        policy_uid="private",
        record={"a": "private"},
        input={"target": "private"},
        checks=[CheckRef(name="job", digest="private", inputs="private")],
        status={"checks": [check]},
    )
    assert "private" not in json.dumps([spec_of(secret).to_json(), status_of(secret, None).to_json()])


def test_a_result_belongs_only_in_the_namespace_that_its_run_was_asked_for_in():
    def is_home(of, *, name="shop", minutes):
        return NamespaceState(name, NOW + timedelta(minutes=minutes), False, {}).is_home_of(of)

    assert [is_home(run(), minutes=-5), is_home(run(), minutes=0)] == [True, False]
    assert not is_home(run(), name="other", minutes=-5)
    incoming = {"target": Target(kind="Namespace", name="shop"), "answered_at": NOW}
    assert [is_home(run(**incoming), minutes=0), is_home(run(**incoming), minutes=5)] == [True, False]
    assert not is_home(run("Failed", **incoming), minutes=0)


@pytest.mark.parametrize(
    "runs",
    [[run()], [run("Running")], [run("Cancelled")], [run("Failed", revoked=True)], [run("Failed"), run(attempt=2)]],
)
def test_a_result_can_ask_only_for_the_newest_attempt_if_that_failed(runs):
    assert to_revoke(runs[0], runs) == []


def test_a_rerun_from_a_result_leaves_a_pass_that_inherited_from_the_failure():
    failed = run("Error")
    inherits = {"checks": [CheckRef(name="a", digest="", inherit_from=failed.name)]}
    passed_heir, failed_heir = run(revision="b", **inherits), run("Failed", revision="c", **inherits)
    assert to_revoke(failed, [failed, passed_heir, failed_heir]) == [failed_heir, failed]


def deploys(runs, **seen):
    """`seen` is what each policy's watch has of the target."""
    policies = {name: Policy(policy(name)) for name in seen}

    def subscription_for(compiled, _):
        return SimpleNamespace(synced=seen[compiled.name] is not UNLISTED, get=lambda *_: seen[compiled.name])

    store = SimpleNamespace(cached=lambda ref: policies.get(ref.name), all=policies.values)
    store.of_run = partial(PolicyStore.of_run, store)
    return Deploys(
        store,
        SimpleNamespace(deploys_of=lambda uid, _: [found for found in runs if found.spec.policy_uid == uid]),
        SimpleNamespace(subscription_for=subscription_for),
    )


def latest(runs, *, observed=OBSERVED, published=None, **others):
    return deploys(runs, shop=observed, **others).latest(runs[0], observed, namespace_labels={}, published=published)


@pytest.mark.parametrize(
    ("other", "is_awaited"),
    [
        (OBSERVED, True),
        (None, True),
        (UNLISTED, True),
        (replace(OBSERVED, deployed=False, fingerprint="earlier"), True),
        (replace(OBSERVED, deployed=False), False),
    ],
)
def test_another_policy_is_awaited_unless_its_watch_shows_that_it_has_nothing_to_check(other, is_awaited):
    assert latest([run()], other=other).policies == ["other", "shop"][not is_awaited :]


def test_a_restart_rewrites_nothing_while_the_watches_catch_up():
    published = LatestDeploy(version="v1", fingerprint="now", current=True, policies=["shop"])
    assert latest([run()], published=published, other=UNLISTED) == published
    with pytest.raises(NotListedError):
        deploys([], shop=UNLISTED).target_of(run())


def test_only_the_newest_run_speaks_and_only_for_its_own_revision():
    assert latest([run(), run(revision="b")]) is None
    assert not latest([run()], observed=replace(OBSERVED, revision="b")).current
    assert not latest([run(revoked=True)]).current
    assert deploys([], shop=replace(OBSERVED, target=WEB.replace(uid="another"))).target_of(run()) is None
    assert deploys([], shop=OBSERVED).target_of(run(phase=Phase.POST_DEPLOY, policy_uid="earlier")) is None


def test_a_fingerprint_follows_everything_but_the_status_and_tells_nothing_of_a_secret():
    def workload(version=1, status=None, spec=None, **metadata):
        about = {"resourceVersion": str(version), "generation": 1, **metadata}
        return fingerprint_of({"metadata": about, "spec": spec, "status": status or {}})

    assert workload() == workload(2, {"replicas": 1})
    assert len({workload(), workload(spec={"a": 1}), workload(labels={"a": "b"}), workload(generation=3)}) == 4
    assert fingerprint_of({"metadata": {"resourceVersion": "7", "generation": 1}, "data": {"a": "b"}}) == "7"
