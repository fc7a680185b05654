"""The reviews of one denied request judge the other policies once between them."""

from dataclasses import replace

import pytest

from tests.unit.admission.world import ALWAYS, JOB, NEVER, create, policy, waiver, web
from webhook.admission.decision import Verdict
from webhook.admission.siblings import SiblingReviews
from webhook.api.reference import PolicyRef

POLICIES = [policy(name, preDeployChecks=[NEVER]) for name in "abcd"]
STILL_ANSWERING = PolicyRef("slow")


@pytest.fixture
def siblings():
    """With one review of the request under way throughout."""
    reviews = SiblingReviews()
    with reviews.join(create(), [], STILL_ANSWERING):
        yield reviews


def reviews(world, siblings, called, request=None, policies=POLICIES):
    request = request or create()
    return [world.decide(replace(request, uid=each.name), *policies, called=each, siblings=siblings) for each in called]


def judged(decisions):
    return [len(decision.checks_timed) for decision in decisions]


def test_each_gives_the_whole_answer_and_judges_its_own_policy_afresh(world, siblings):
    decisions = reviews(world, siblings, POLICIES)

    assert {decision.message for decision in decisions} == {world.decide(create(), *POLICIES).message}
    assert judged(decisions) == [4, 2, 1, 1]


def test_nothing_is_kept_once_every_review_has_its_answer(world):
    assert judged(reviews(world, SiblingReviews(), POLICIES)) == [4, 4, 4, 4]


def test_a_policy_that_is_called_again_starts_afresh(world, siblings):
    assert judged(reviews(world, siblings, POLICIES[:1] * 2)) == [4, 4]


@pytest.mark.parametrize("other", [create(web("web:2")), create(user="bob"), create(dry_run=True)])
def test_another_request_shares_nothing(world, siblings, other):
    reviews(world, siblings, POLICIES[:2])

    assert judged(reviews(world, siblings, POLICIES[2:3], other)) == [4]


def test_a_new_waiver_shares_nothing(world, siblings):
    reviews(world, siblings, POLICIES[:2])
    world.waivers = [waiver(policy="a")]

    (decision,) = reviews(world, siblings, POLICIES[2:3])

    assert "policy a," not in decision.message


def test_a_review_that_its_own_policy_does_not_deny_takes_nothing_from_the_others(world, siblings):
    needs = {"name": "needs", "kind": "Deployment", "group": "apps", "namespace": "shop", "resourceName": "web"}
    job, needy = policy("job", preDeployChecks=[ALWAYS, JOB]), policy("needy", preDeployChecks=[needs])
    policies = [POLICIES[0], job, needy]
    assert "policy needy" in reviews(world, siblings, policies[:1], policies=policies)[0].message
    world.add(web())

    (decision,) = reviews(world, siblings, [job], policies=[job, needy])

    assert decision.verdict is Verdict.WAIT
