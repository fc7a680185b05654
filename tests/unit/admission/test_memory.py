"""What a decision has read is freed when it ends, also after an error. It can be 50 MiB."""

import gc
import weakref

import pytest

from tests.unit.admission.world import create, make, policy
from webhook.admission.decide import decide
from webhook.kube.errors import ReadError

EVERY_CONFIG_MAP = {"name": "all", "kind": "ConfigMap", "namespace": "shop", "require": [{"rule": "true"}]}


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.enable()


class Reader:
    """It is referred to by each of a decision's contexts, and by nothing else."""

    def __init__(self, select):
        self.select = select


def outlives_its_decision(world, select, reason):
    world.reader = Reader(select)
    kept, gate = weakref.ref(world.reader), policy(preDeployChecks=[EVERY_CONFIG_MAP])
    assert reason in decide(create(), lambda: [gate], [], world.context()).message
    world.reader = None
    return kept() is not None


def test_after_a_read_has_failed(world):
    def select(*_):
        raise ReadError("no access")

    assert not outlives_its_decision(world, select, "no access")


def test_after_the_time_has_run_out(world, monkeypatch):
    monkeypatch.setattr("webhook.checks.context.Context.out_of_time", True)

    assert not outlives_its_decision(world, lambda *_: [make("ConfigMap")], "ran out")
