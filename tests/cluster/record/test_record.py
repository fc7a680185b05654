"""What the record's sink is told, and what can be learnt from that alone."""

import pytest

from tests.cluster.record.support import RECORD_KEY, RECORD_PATH, is_signed, waiver, write
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map, job_check, manifest
from tests.cluster.support.people import asked, outcome
from tests.cluster.support.teams import RBAC
from tests.cluster.support.waiting import eventually
from webhook.api import names
from webhook.kube.access import may
from webhook.kube.errors import ApiError
from webhook.kube.resources import APPROVALS, CONFIG_MAPS, EVENTS, NAMESPACES, POLICIES, RUNS, WAIVERS, Resource

CLUSTER_BINDINGS = Resource(RBAC, "v1", "clusterrolebindings", "ClusterRoleBinding", namespaced=False)
ONLY_DATA = {"names": ["data"]}


@pytest.fixture
def admin(holdfast, person):
    """`admin("carol")` has the role holdfast-edit."""

    def make(name):
        binding = {"roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "holdfast-edit"}}
        binding["subjects"] = [{"kind": "User", "name": name}]
        holdfast.api.apply(CLUSTER_BINDINGS, manifest(f"{RBAC}/v1", "ClusterRoleBinding", None, name, **binding))
        eventually(lambda: may(holdfast.api, {"username": name}, "create", resource=WAIVERS, namespace=""))
        return person(name)

    return make


def test_an_auditor_learns_all_of_a_namespaces_delete_once_it_and_its_runs_are_gone(
    admin, gate, holdfast, namespace, person, sink
):
    alice, bob, carol = person("alice", "system:masters"), person("bob", "dba"), admin("carol")
    holdfast.api.create(CONFIG_MAPS, config_map(namespace, "data"))
    checks = [NEVER | {"name": "freeze"}, {"name": "dba", "approval": {"groups": ["dba"]}}, job_check("true", "backup")]
    gate(CONFIG_MAP, match=ONLY_DATA, preDeleteChecks=checks, record={"ticket": "CHG-7"})

    def delete():
        alice.api.delete(NAMESPACES, "", namespace, timeout=60)

    assert "the gate is shut" in str(outcome(delete))
    holdfast.cli(*carol.flags, "waive", namespace, "--check=freeze", "--for=1h", "--reason=the shop has closed")
    run, _ = asked(delete)
    bob.answer(run, reason="the data is not needed")
    eventually(lambda: holdfast.api.get(RUNS, "", run)["status"]["result"] == "Passed", timeout=120)
    assert outcome(delete) is None
    eventually(lambda: not holdfast.api.get(NAMESPACES, "", namespace), timeout=120)
    eventually(lambda: not holdfast.api.get(RUNS, "", run)["status"].get("unsent"))
    carol.api.delete(POLICIES, "", namespace)
    for resource in (RUNS, APPROVALS, WAIVERS):
        holdfast.api.request("DELETE", resource.path())
    assert sink.event("PolicyDeleted", policy=namespace)["data"]["user"] == "carol"

    # From here on, nothing but the sink's events and the Namespace's name.
    def about_it(reason):
        return eventually(lambda: [e["data"] for e in sink.events(reason) if e["subject"] == f"Namespace {namespace}"])

    (denied,), (admitted,), (waived,) = map(about_it, ("Denied", "Admitted", "Waived"))
    assert (denied["user"], denied["findings"][0]["check"]) == ("alice", "freeze")
    assert (admitted["user"], admitted["operation"]) == ("alice", "DELETE")
    (used,) = (finding["run"] for finding in admitted["findings"])
    passed, approved = (sink.event(reason, run=used)["data"] for reason in ("RunPassed", "Approved"))
    assert (approved["user"], approved["comment"]) == ("bob", "the data is not needed")
    assert (passed["target"]["name"], passed["cascade"]["name"]) == ("data", namespace)
    assert (passed["requester"], passed["record"]) == ("alice", {"ticket": "CHG-7"})
    approval, backup = passed["checks"]
    assert approval["approval"]["approvedBy"] == ["bob"]
    assert (backup["name"], backup["result"], backup["job"]["namespace"]) == ("backup", "Passed", namespace)
    assert [(each["createdBy"], each["reason"]) for each in waived["waivers"]] == [("carol", "the shop has closed")]
    assert all(request.path == RECORD_PATH and is_signed(request, RECORD_KEY) for request in sink.taken)


def of_waiver(sink, reason, name):
    subject = f"GateWaiver {name}"
    return eventually(lambda: [each for each in sink.events(reason) if each["subject"] == subject])


def test_the_record_names_who_made_changed_and_deleted_a_waiver(admin, gate, holdfast, namespace, sink):
    carol, dave = admin("carol"), admin("dave")
    gate(CONFIG_MAP, match=ONLY_DATA, preDeployChecks=[NEVER])
    carol.api.create(WAIVERS, waiver(f"{namespace}-dry", namespace), dry_run=True)
    carol.api.create(WAIVERS, waiver(namespace, namespace) | {"status": {"createdBy": "dave"}})
    with pytest.raises(ApiError, match="already exists"):
        dave.api.create(WAIVERS, waiver(namespace, namespace))

    assert write(holdfast, namespace, "data", size="1") is None
    assert sink.event("Waived", policy=namespace)["data"]["waivers"][0]["createdBy"] == "carol"
    (created,) = of_waiver(sink, "WaiverCreated", namespace)
    assert created["data"]["user"] == "carol"
    assert holdfast.controller.metric("holdfast_waivers") == 1

    # An hour later the webhook's note has expired, and another controller leads.
    eventually(lambda: holdfast.api.get(WAIVERS, "", namespace).get("status") == {"createdBy": "carol"})
    holdfast.api.request("DELETE", EVENTS.path(names.SYSTEM_NAMESPACE))
    holdfast.controller.restart(*holdfast.controller.flags)
    eventually(lambda: of_waiver(sink, "WaiverCreated", namespace) == [created, created])
    assert write(holdfast, namespace, "data", size="2") is None
    assert sink.event("Waived", policy=namespace, operation="UPDATE")["data"]["waivers"][0]["createdBy"] == "carol"

    dave.api.patch(WAIVERS, "", namespace, {"spec": {"reason": "a longer outage"}})
    dave.api.delete(WAIVERS, "", namespace)
    for reason in ("WaiverChanged", "WaiverDeleted"):
        data = of_waiver(sink, reason, namespace)[0]["data"]
        assert (data["user"], data["waivers"][0]["createdBy"]) == ("dave", "carol")
        assert data["waivers"][0]["reason"] == "a longer outage"
    assert f"GateWaiver {namespace}-dry" not in (event["subject"] for event in sink.events())


def test_while_disabled_nobody_can_sign_a_waiver_for_another_and_an_unsigned_one_is_unknown(
    admin, holdfast, namespace, sink
):
    carol, earlier = admin("carol"), len(sink.events("GatesDisabled"))
    holdfast.cli("disable")
    holdfast.webhook.kill()
    eventually(lambda: len(sink.events("GatesDisabled")) > earlier)

    with pytest.raises(ApiError, match="createdBy must be your own name"):
        carol.api.create(WAIVERS, waiver(namespace, "*", createdBy="dave"))
    carol.api.create(WAIVERS, waiver(f"{namespace}-signed", "*", createdBy="carol"))
    carol.api.create(WAIVERS, waiver(f"{namespace}-unsigned", "*"))
    for name, value in [("signed", "dave"), ("signed", None), ("unsigned", "carol")]:
        with pytest.raises(ApiError, match="createdBy never changes"):
            carol.api.patch(WAIVERS, "", f"{namespace}-{name}", {"spec": {"createdBy": value}})

    for name, creator in [("signed", "carol"), ("unsigned", "unknown")]:
        assert of_waiver(sink, "WaiverCreated", f"{namespace}-{name}")[0]["data"]["user"] == creator
    earlier = len(sink.events("GatesEnabled"))
    holdfast.cli("enable")
    eventually(lambda: len(sink.events("GatesEnabled")) > earlier)


def test_a_failed_check_after_a_delete_is_sent_and_an_event_that_a_tenant_wrote_is_not(
    gate, holdfast, namespace, person, receiver, sink
):
    alice = person("alice", role="edit")
    holdfast.api.create(CONFIG_MAPS, config_map(namespace, "data"))
    gate(CONFIG_MAP, match=ONLY_DATA, postDeleteChecks=[NEVER | {"timeout": "1s"}], notify=[{"url": receiver.url}])
    event = manifest("v1", "Event", namespace, "made-up", labels={names.POLICY_LABEL: namespace}, reason="Denied")
    alice.api.create(EVENTS, event | {"involvedObject": {"kind": "ConfigMap", "namespace": namespace, "name": "data"}})

    alice.api.delete(CONFIG_MAPS, namespace, "data")

    failed = receiver.event("RunFailed")["data"]
    assert (failed["phase"], failed["user"]) == ("PostDelete", "alice")
    assert "the gate is shut" in failed["message"]
    sink.event("RunFailed", policy=namespace)
    assert len(receiver.taken) == 1
    assert sink.events("Denied", policy=namespace) == []
