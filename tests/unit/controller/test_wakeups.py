"""A deploy costs the same however many earlier results its target has."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from tests.unit.cli.builders import NOW, WEB, run
from webhook.api.reference import PolicyRef
from webhook.controller.deploys.reconciler import DeployKey
from webhook.controller.results.store import ResultKey
from webhook.controller.results.wakeups import Wakeups


class History:
    """A hundred runs of one target, each with a result. The last speaks for the latest deploy."""

    def __init__(self):
        self.woken = set()
        self.wakeups = Wakeups(lambda key, _: self.woken.add(key.name))
        self.runs = [self.add(number, latest=number == 99) for number in range(100)]

    def add(self, number, *, latest=False, published=True, **fields):
        added = run(revision=str(number), asked_at=NOW + timedelta(minutes=number), **fields)
        self.wakeups.on_run(None, added)
        if published:
            result = SimpleNamespace(key=ResultKey("shop", added.name), latest_deploy=latest, asks_for_rerun=False)
            self.wakeups.on_result(None, result)
        return added

    def woken_by(self, action):
        self.woken.clear()
        action()
        return self.woken

    def deploy(self):
        self.wakeups.on_deploy(DeployKey.of(PolicyRef("shop"), WEB))


@pytest.fixture
def history():
    return History()


def test_a_deploy_wakes_each_policys_newest_result_and_those_that_are_missing(history):
    other, missing = history.add(-1, of="other"), history.add(-2, published=False)
    assert history.woken_by(history.deploy) == {history.runs[-1].name, other.name, missing.name}


def test_a_new_run_wakes_the_result_that_it_takes_over_from(history):
    assert history.woken_by(lambda: history.add(100)) == {history.runs[-1].name, run(revision="100").name}


def test_when_the_newest_run_goes_the_one_before_it_is_woken(history):
    *_, before, newest = history.runs
    assert history.woken_by(lambda: history.wakeups.on_run(newest, None)) == {before.name, newest.name}
