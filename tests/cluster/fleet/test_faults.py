"""Each fault, at each step of a Job's life in another cluster."""

import itertools
import re

import pytest

from tests.cluster.lifecycle.support import runs_reach
from tests.cluster.support.manifests import CONFIG_MAP, config_map
from tests.cluster.support.outcomes import denial
from tests.cluster.support.waiting import eventually
from webhook.kube.resources import EVENTS, SERVICE_ACCOUNTS

CREATE = rb"POST \S+/jobs\?fieldValidation"
# The request at which the link is cut, and whether the API server still gets it.
STEPS = {
    "it has a name": (CREATE, False),
    "it is created": (CREATE, True),
    "it runs": (rb"GET \S+/pods\?", True),
    "it has ended": (rb"GET \S+/log\?", True),
    "it is to be deleted": (rb"DELETE \S+/jobs/", False),
}


@pytest.fixture
def check(namespace, managed, inventory):
    inventory.sveltos("east", managed.kubeconfig({"token": managed.token("account-0")}))
    selector = {"source": "Sveltos", "namespace": namespace}
    return lambda **fields: managed.latch.check(**fields) | {"clusterSelector": selector}


@pytest.fixture
def faults(holdfast, managed, inventory):
    generations = itertools.count(1)

    def stay_cut():
        lost = managed.link.lost
        eventually(lambda: managed.link.lost > lost, message="Holdfast to try again")

    def rotate():
        number = next(generations)
        managed.api.delete(SERVICE_ACCOUNTS, managed.namespace, f"account-{number - 1}")
        inventory.sveltos("east", managed.kubeconfig({"token": managed.token(f"account-{number}")}), f"key-{number}")

    def kill_leader():
        holdfast.controller.kill()
        holdfast.controller.start()

    return {"link": stay_cut, "restart": managed.cluster.restart_apiserver, "rotation": rotate, "leader": kill_leader}


@pytest.mark.parametrize(
    ("fault", "passing"), [("link", False), ("restart", True), ("rotation", True), ("leader", False)]
)
def test_a_fault_at_each_step_starts_no_second_job_changes_no_result_and_leaves_nothing(
    gate, holdfast, kubectl, namespace, managed, check, faults, fault, passing
):
    name, link = gate(CONFIG_MAP, maxWait="0s", preDeployChecks=[check(timeout="20m", showLogs=True)]), managed.link

    for step, (pattern, delivered) in STEPS.items():
        link.cut_at(pattern, delivered=delivered)
        if step == "it has a name":
            assert kubectl.apply(config_map(namespace), check=False).returncode
        if step == "it has ended":
            managed.latch.wait_for(1)
            (managed.latch.open if passing else managed.latch.refuse)()
        eventually(lambda: link.state == "cut", timeout=120, interval=0.05, message=step)
        faults[fault]()
    assert len(managed.jobs()) == 1
    link.state = "up"

    runs_reach(holdfast, name, "Passed" if passing else "Failed")
    result = kubectl.apply(config_map(namespace), check=passing)
    assert passing or re.search("cluster east: Job .* exited 1: .*503 Service Unavailable", denial(result))
    managed.wait_until_empty()
    created = managed.api.list(EVENTS, namespace, fields="reason=SuccessfulCreate")
    assert (managed.latch.calls, len(holdfast.runs(name))) == (1, 1)
    assert len({event["involvedObject"]["uid"] for event in created}) <= 1


def test_an_outage_past_the_timeout_is_no_pass_and_the_job_goes_once_the_link_is_back(
    gate, kubectl, namespace, managed, check
):
    gate(CONFIG_MAP, preDeployChecks=[check(timeout="20s")])
    managed.latch.open()
    managed.link.cut_at(CREATE, delivered=True)

    message = denial(kubectl.apply(config_map(namespace), check=False))

    assert "cluster east: after waiting 20s" in message
    assert len(managed.jobs()) == 1
    managed.link.state = "up"
    managed.wait_until_empty()
