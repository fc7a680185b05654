import re
import shlex
from datetime import timedelta

import pytest

from hack import ROOT
from tests.unit.cli.builders import NAMED_WEB, NOW, WEB, policy, run
from webhook.api.policy import Failure
from webhook.api.run import CheckStatus, JobRecord, Phase, ReleaseRef, Result
from webhook.api.waiver import GateWaiver
from webhook.cli.commands.status.snapshot import Focus, narrow
from webhook.cli.commands.status.view import View
from webhook.cli.commands.status.watch import Changes, appended
from webhook.cli.commands.waive.waiver import build_waiver
from webhook.cli.releases import Membership
from webhook.meta.times import format_age

BACKUP = CheckStatus(
    name="backup",
    result=Result.RUNNING,
    message="Job shop/backup-x is running",
    started_at=NOW - timedelta(seconds=75),
    deadline=NOW + timedelta(seconds=225),
    job=JobRecord(namespace="shop", name="backup-x"),
)
HELD = run("Running", phase=Phase.PRE_DELETE, requester="ada", status={"checks": [BACKUP]})
EVERYTHING = Focus()


def command(*words):
    return shlex.join(words)


def denied(target=WEB, message="failed: no", **fields):
    failure = Failure(
        phase=Phase.PRE_DEPLOY, target=target, check="payments-up", message=message, **{"time": NOW} | fields
    )
    return {"recentFailures": [failure.to_json()]}


def waiver(minutes=30, **narrowed):
    return build_waiver([], "*", reason="incident", expires_at=NOW + timedelta(minutes=minutes), **narrowed)


def snapshot(focus=EVERYTHING, *, policies=None, runs=(), waivers=()):
    return narrow(focus, policies or [policy()], runs=runs, waivers=waivers, now=NOW)


def shown(snapshot, **options):
    return [each.plain for each in View(snapshot, command, **options).lines()]


def test_what_is_waiting_comes_first_with_why_and_what_to_type():
    assert shown(snapshot(runs=[HELD, run()]), bars=True) == [
        "All namespaces: 1 waiting.",
        "",
        "Waiting",
        "  Deployment shop/web before delete: Running (policy shop, 1m ago, by ada)",
        "    check backup: Running [#####---------------] 1m15s of 5m",
        "      Job shop/backup-x is running",
        f"    follow: holdfast status {HELD.name} --watch",
        "    bypass: holdfast waive shop deployment.apps/web -n shop --check backup --for 30m --reason WHY",
        "",
        "Policies",
        "  shop  Ready      Deny   Deployment in shop",
    ]


def test_a_name_from_an_event_stays_one_word_of_one_line():
    odd = WEB.model_copy(update={"name": "a; reboot\n\x1b[2J[red]"})
    lines = shown(snapshot(policies=[policy(status=denied(odd, "one\nPolicies"))]))
    assert not any(re.search("[\n\x1b]", each) for each in lines)
    assert lines.count("Policies") == 1
    (bypass,) = (each for each in lines if "bypass" in each)
    assert shlex.split(bypass)[4] == "deployment.apps/a; reboot [red]"


def test_a_failure_that_was_only_warned_of_is_not_called_a_denial():
    text = "\n".join(shown(snapshot(policies=[policy(action="Warn", status=denied())])))
    assert ("Admitted (Warn)" in text, "Denied" in text, "bypass" in text) == (True, False, False)


@pytest.mark.parametrize(
    ("action", "fields", "said", "bypass"),
    [
        ("Deny", {"effect": "Audited"}, "Admitted (Audit)", False),
        ("Audit", {"effect": "Denied"}, "Denied", False),
        ("Deny", {"effect": "Denied"}, "Denied", True),
        ("Warn", {"run": "a-1"}, "Denied", False),
        ("Deny", {}, "Failed", False),
    ],
)
def test_a_failure_is_shown_as_it_happened_whatever_the_action_is_now(action, fields, said, bypass):
    edited = policy(action=action, status=denied(**fields))
    edited["metadata"]["generation"] = 2
    text = "\n".join(shown(snapshot(policies=[edited])))
    assert (f"before deploy: {said} (policy" in text, "bypass" in text) == (True, bypass)


@pytest.mark.parametrize(("recent", "old", "said"), [(9, 0, "9"), (10, 0, "at least 10"), (9, 1, "9")])
def test_a_count_of_failures_says_when_there_may_be_more(recent, old, said):
    times = [NOW] * recent + [NOW - timedelta(hours=2)] * old
    status = {"recentFailures": [denied(time=time)["recentFailures"][0] for time in times]}
    assert f"waiting, {said} failed in the last hour" in shown(snapshot(policies=[policy(status=status)]))[0]


def test_a_ready_from_before_an_edit_is_not_believed():
    edited = policy()
    edited["metadata"]["generation"] = 2
    assert shown(snapshot(policies=[edited]))[0] == "All namespaces: nothing is waiting, 1 policy needs attention."


def test_only_waivers_that_can_still_apply_are_shown():
    applying = [waiver(1), waiver(2, namespace="shop"), waiver(3, target=NAMED_WEB)]
    others = [waiver(0), waiver(namespace="elsewhere")]
    assert snapshot(Focus(target=NAMED_WEB), waivers=others + applying).waivers == applying


@pytest.mark.parametrize(
    ("wanted", "applies"),
    [
        ({"kind": "Namespace", "name": "shop"}, True),
        ({"kind": "Namespace", "name": "web"}, False),
        ({"name": "shop"}, False),
        ({"group": "example.com", "kind": "Deployment", "name": "web"}, False),
    ],
)
def test_a_waiver_is_shown_for_an_object_by_the_webhooks_own_rule(wanted, applies):
    made = waiver().to_json()
    made = GateWaiver.model_validate(made | {"spec": made["spec"] | {"target": wanted}})
    assert bool(snapshot(Focus(target=NAMED_WEB), waivers=[made]).waivers) is applies


def test_a_policy_that_names_other_objects_is_not_shown():
    other = policy(match={"resources": [{"group": "apps", "kind": "Deployment"}], "names": ["api"]})
    assert snapshot(Focus(target=NAMED_WEB), policies=[other]).policies == []


@pytest.mark.parametrize(("release", "count"), [("shop", 1), (None, 1), ("blog", 0)])
def test_a_member_is_shown_the_run_that_another_member_started(release, count):
    api = WEB.model_copy(update={"name": "api"})
    shared = run("Running", phase=Phase.PRE_DEPLOY, target=api, release=ReleaseRef(name="shop", version="2.0"))
    focus = Focus(target=NAMED_WEB, memberships=[Membership("shop", "shop", release)])
    text = "\n".join(shown(snapshot(focus, runs=[shared])))
    assert (text.count("for all of release shop 2.0"), text.count("waive shop -n shop --check")) == (count, count)


def test_a_pipe_gets_each_change_once():
    changes, waived = Changes(command), waiver()

    def since(**state):
        return [each.plain.removeprefix("2030-01-31T09:00:00Z ") for each in changes.since_last(snapshot(**state))]

    since(runs=[HELD], waivers=[waived])
    assert since(runs=[HELD], waivers=[waived]) == []
    assert since(policies=[policy(status=denied())], runs=[HELD]) == [
        f"waiver {waived.metadata.name} has ended",
        "Deployment shop/web before deploy, policy shop: check payments-up: failed: no",
    ]


@pytest.mark.parametrize(
    ("before", "after", "new"), [("", "ab", "ab"), ("ab", "ab", ""), ("abc", "bcd", "d"), ("aa", "aaa", "a")]
)
def test_only_new_log_lines_are_printed(before, after, new):
    assert appended(before, after) == new


@pytest.mark.parametrize(("seconds", "text"), [(-3, "0s"), (60, "1m"), (75, "1m15s"), (3605, "1h"), (90000, "1d1h")])
def test_a_span_has_at_most_two_units(seconds, text):
    assert format_age(timedelta(seconds=seconds)) == text


def test_the_json_has_exactly_the_documented_keys():
    page = (ROOT / "docs/reference/commands.md").read_text()

    def documented(shape):
        return re.findall(r"`(\w+)[`:]", re.search(rf"^\| {shape} \| ([^.\n]*)", page, re.MULTILINE)[1])

    document = snapshot(policies=[policy(status=denied())], runs=[HELD], waivers=[waiver()]).to_json()
    assert list(document) == ["disabled", "controllerRunning", "stale", "policies", "runs", "failures", "waivers"]
    held = document["runs"][0]
    found = {
        "Policy": document["policies"][0],
        "Run": held,
        "Check": held["checks"][0],
        "Failure": document["failures"][0],
        "Target": held["target"],
        "Waiver": document["waivers"][0],
    }
    assert {shape: list(value) for shape, value in found.items()} == {shape: documented(shape) for shape in found}


def test_the_way_past_a_releases_failed_run_is_for_all_of_its_members():
    failed = failed_deploy(release=ReleaseRef(name="shop", version="1"))
    failing = policy(release={"name": "shop", "version": "1"}, status=denied(run=failed.name))
    assert "waive shop -n shop --check payments-up" in "\n".join(shown(snapshot(policies=[failing], runs=[failed])))


@pytest.mark.parametrize("later", [None, "Running", "Passed"])
def test_no_command_is_offered_for_a_failure_that_has_been_tried_again(later):
    failed = failed_deploy()
    runs = [failed, *([run(later, phase=Phase.PRE_DEPLOY, attempt=2, asked_at=NOW)] if later else [])]

    text = "\n".join(shown(snapshot(policies=[policy(status=denied(run=failed.name))], runs=runs)))

    assert (f"rerun {failed.name}" in text, "--check payments-up" in text) == (later is None, later is None)


def failed_deploy(**spec):
    check = CheckStatus(name="payments-up", result=Result.FAILED)
    return run("Failed", phase=Phase.PRE_DEPLOY, status={"checks": [check]}, **spec)


def test_no_bypass_is_offered_once_a_later_deploy_has_gone_through():
    denying = [policy(status=denied(time=NOW - timedelta(minutes=30)))]

    assert "bypass" in "\n".join(shown(snapshot(policies=denying)))
    assert "bypass" not in "\n".join(shown(snapshot(policies=denying, runs=[run(phase=Phase.POST_DEPLOY)])))


@pytest.mark.parametrize(("age", "said"), [(20, ["40m left under the policy's maxDuration"]), (60, [])])
def test_a_waiver_is_shown_for_as_long_as_its_policy_allows(age, said):
    long = waiver(minutes=6000)
    made = long.metadata.replace(creation_timestamp=NOW - timedelta(minutes=age))
    long = long.replace(metadata=made, spec=long.spec.replace(policy="shop"))

    lines = shown(snapshot(policies=[policy(waivers={"maxDuration": "1h"})], waivers=[long]))

    assert re.findall(r"\((.* left.*)\)", "\n".join(lines)) == said


def test_a_pipe_is_told_when_the_policys_limit_ends_a_waiver():
    long = waiver(minutes=6000)
    long = long.replace(metadata=long.metadata.replace(creation_timestamp=NOW), spec=long.spec.replace(policy="shop"))

    lines = Changes(command).since_last(snapshot(policies=[policy(waivers={"maxDuration": "1h"})], waivers=[long]))

    assert lines[-1].plain.endswith(" until 2030-01-31T10:00:00Z: incident")
