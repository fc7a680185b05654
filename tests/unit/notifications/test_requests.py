"""Which requests are told of, and how often."""

from dataclasses import replace
from types import SimpleNamespace
from typing import get_args

import pytest

from tests.unit.admission.world import ALWAYS, NEVER, NOW, create, make, policy, policy_object, update, waiver, web
from webhook.admission.decision import Effect
from webhook.api.notify import Reason
from webhook.kube.errors import ApiError
from webhook.policy.compiled import Policy
from webhook.reporting.notifications.destinations import Destination
from webhook.reporting.notifications.notifier import Notifier
from webhook.reporting.notifications.repeats import REPEAT_AFTER, Repeats
from webhook.server.answer import Answer
from webhook.server.notifications import MAX_FINDINGS, RequestNotifier
from webhook.server.reporting import Reporter


class Webhook:
    """With a record. `sent` has what its sink would get."""

    def __init__(self, world):
        self.world, self.sent = world, []
        self.notes = SimpleNamespace(claim=lambda *_: True, author=lambda *_: None)
        nowhere = SimpleNamespace(record=lambda _: None)
        notifier = Notifier(send=None, record=Destination(), policy_of=None, events=nowhere)
        notifier.outbox = SimpleNamespace(put=lambda each: self.sent.append(each.prepare(each.notification)))
        self._reporter = Reporter(nowhere, lambda: NOW, RequestNotifier(notifier, self.notes, lambda: NOW).tell)

    def review(self, request, gate, *others):
        decision = self.world.decide(request, gate, *others, called=gate)
        answer = Answer(decision.verdict, decision.message)
        self._reporter.answered(request, gate.ref, policy=gate, decision=decision, answer=answer, seconds=0)

    @property
    def reasons(self):
        return [each.reason for each in self.sent]


@pytest.fixture
def webhook(world):
    return Webhook(world)


def test_every_effect_on_a_real_request_can_be_asked_for():
    assert set(Effect) - set(get_args(Reason)) == {Effect.NOT_RUN}


def test_a_plain_admit_a_dry_run_and_another_policys_denial_send_nothing(webhook):
    webhook.review(create(), policy(preDeployChecks=[ALWAYS]), policy("other", preDeployChecks=[NEVER]))
    webhook.review(create(dry_run=True), policy(preDeployChecks=[NEVER]))

    assert webhook.sent == []


def test_retries_are_one_message_whatever_their_uid_name_and_words(webhook):
    gate = policy(preDeployChecks=[NEVER | {"require": [{"rule": "false", "message": "at $[[ string(now) ]]"}]}])
    for suffix in ("abcde", "fghij"):
        webhook.world.wait(seconds=1)
        metadata = {"generateName": "web-", "name": f"web-{suffix}", "uid": suffix}
        webhook.review(create(web(metadata=metadata), uid=suffix), gate)

    (sent,) = webhook.sent
    assert sent.hints[-1].endswith(": holdfast waive shop -n shop --for 30m --reason WHY")


def test_another_user_object_or_content_is_another_message(webhook):
    gate = policy(preDeployChecks=[NEVER])
    for uid, request in enumerate([create(), create(user="bob"), create(web(name="api")), create(web("web:2"))]):
        webhook.review(replace(request, uid=str(uid)), gate)

    assert len({each.id for each in webhook.sent}) == 4


def test_each_use_of_a_waiver_is_recorded_even_if_the_change_was_made_before(webhook):
    webhook.world.waivers = [waiver(createdBy="carol")]
    gate = policy(preDeployChecks=[NEVER])
    for generation, (old, new) in enumerate([("web:1", "web:2"), ("web:2", "web:1"), ("web:1", "web:2")], 1):
        webhook.review(update(web(old, metadata={"generation": generation}), web(new)), gate)

    assert webhook.reasons == ["Waived"] * 3
    assert webhook.sent[0].message.endswith("GateWaiver glass was created by carol")


def test_a_team_is_not_told_whom_else_a_waiver_is_for(webhook):
    webhook.world.waivers = [waiver(policy="*", users=["alice", "somebody-else"])]
    written = policy_object(preDeployChecks=[NEVER], notify=[{"url": "http://team.test"}])
    gate = Policy(written | {"kind": "Gate", "metadata": {"name": "gate", "namespace": "shop"}})

    webhook.review(create(), gate)

    to_the_record, to_the_team = webhook.sent
    assert ("somebody-else" in repr(to_the_record), "somebody-else" in repr(to_the_team)) == (True, False)


def test_a_waivers_use_is_sent_although_its_creator_cannot_be_read(webhook):
    def busy(*_):
        raise ApiError(503, "busy")

    webhook.world.waivers, webhook.notes.author = [waiver()], busy

    webhook.review(create(), policy(preDeployChecks=[NEVER]))

    assert webhook.sent[0].details["waivers"][0]["createdBy"] == "unknown"


def test_nothing_that_is_sent_or_stored_depends_on_a_secrets_data(world):
    def sent_for(password):
        webhook = Webhook(world)
        webhook.review(
            create(make("Secret", stringData={"password": password})), policy(kind="Secret", preDeployChecks=[NEVER])
        )
        return webhook.sent

    assert sent_for("one") == sent_for("another") != []


def test_many_findings_are_one_message_of_bounded_size(webhook):
    webhook.review(create(), policy(preDeployChecks=[NEVER | {"name": f"c{index}"} for index in range(60)]))

    (sent,) = webhook.sent
    assert (len(sent.details["findings"]), sent.details["findingCount"]) == (MAX_FINDINGS, 60)
    assert sent.message.endswith("and 50 more")


@pytest.mark.parametrize(
    ("limits", "suggested"),
    [({"allowed": False}, []), ({"maxDuration": "5m"}, ["5m"]), ({"maxDuration": "2h"}, ["30m"])],
)
def test_only_a_waiver_that_would_work_is_suggested(webhook, limits, suggested):
    webhook.review(create(), policy(preDeployChecks=[NEVER], waivers=limits))

    assert [hint.split()[-3] for hint in webhook.sent[0].hints if "holdfast waive" in hint] == suggested


def test_a_client_that_is_still_retrying_after_an_hour_is_told_of_again():
    now = 0.0
    repeats = Repeats(None, lambda: now)

    assert [repeats.is_new_here("key"), repeats.is_new_here("key")] == [True, False]
    now += REPEAT_AFTER
    assert repeats.is_new_here("key")


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({}, "spec.notify[0]: needs a url, or a secretRef"),
        ({"url": "hooks.example.com"}, "spec.notify[0].url: is not a valid http:// or https:// URL"),
        ({"url": "https://me:pw@example.com"}, "spec.notify[0].url: must not hold a user or a password"),
        ({"url": "https://example.com/$[[ target.kind ]]"}, "spec.notify[0].url: takes no $[[ ]]"),
        ({"url": "https://example.com", "events": ["denied"]}, "spec.notify[0].events[0]: must be 'Denied', "),
        ({"url": "https://example.com", "events": []}, "spec.notify[0].events: must not be empty"),
        ({"url": "https://example.com", "format": "Teams"}, "spec.notify[0].format: must be 'CloudEvents' or 'Slack'"),
    ],
)
def test_a_bad_entry_is_refused_with_its_place(entry, problem):
    (found,) = Policy(policy_object(preDeployChecks=[NEVER], notify=[entry])).problems

    assert str(found).startswith(problem)
