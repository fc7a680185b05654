"""A policy's `notify`, against real receivers."""

import json
from contextlib import closing

from hack.network import free_port
from tests.cluster.record.support import is_signed, put_secret, write
from tests.cluster.support.holdfast import Process
from tests.cluster.support.manifests import CONFIG_MAP, NEVER, config_map, team_gate
from tests.cluster.support.people import asked
from tests.cluster.support.teams import rule
from tests.cluster.support.waiting import eventually
from tests.receiver import Receiver
from webhook.api import names
from webhook.kube.resources import CONFIG_MAPS, EVENTS, RUNS

TEST_NAMES = "!target.metadata.name.startsWith('kube-')"
BAD = NEVER | {"when": "target.metadata.name.startsWith('bad')"}
FAILS_SOON = BAD | {"timeout": "1s"}


def subjects(receiver, reason=None):
    return [event["subject"].rpartition("/")[2] for event in receiver.events(reason)]


def test_a_denial_says_what_why_who_and_what_to_type_once(gate, holdfast, kubectl, namespace, person, receiver, sink):
    alice = person("alice", role="edit")
    secret = put_secret(holdfast, names.SYSTEM_NAMESPACE, "hook", url=f"{receiver.url}/hook\n", hmacKey="k3y\n")
    gate(CONFIG_MAP, preDeployChecks=[BAD, BAD | {"name": "also"}], notify=[{"secretRef": secret}])

    assert write(alice, namespace, "good") is None
    assert kubectl(
        "apply", "--dry-run=server", "-f", "-", stdin=config_map(namespace, "bad-try"), check=False
    ).returncode
    for size in ("1", "1", "1", "2"):
        assert write(alice, namespace, "bad", size=size)
    assert write(alice, namespace, "bad-last")

    for server in (receiver, sink):
        eventually(
            lambda server=server: f"ConfigMap {namespace}/bad-last" in (each["subject"] for each in server.events())
        )
        assert [each["subject"].rpartition("/")[2] for each in server.events(policy=namespace)] == [
            "bad",
            "bad",
            "bad-last",
        ]
    request = receiver.taken[0]
    data = request.json["data"]
    assert (request.path, request.headers["Content-Type"]) == ("/hook", "application/cloudevents+json")
    assert is_signed(request, "k3y")
    assert (request.json["type"], data["user"], data["operation"]) == ("dev.holdfast.denied", "alice", "CREATE")
    assert [finding["check"] for finding in data["findings"]] == ["never", "also"]
    assert "the gate is shut" in data["message"]

    for hint in data["hints"]:
        holdfast.cli(*hint.partition(": holdfast ")[2].split())
    assert write(alice, namespace, "bad", size="1") is None
    assert receiver.event("Waived")["data"]["user"] == "alice"


def test_a_retry_that_reaches_another_replica_sends_nothing(gate, holdfast, namespace, receiver):
    gate(CONFIG_MAP, preDeployChecks=[BAD], notify=[{"url": receiver.url}])
    assert write(holdfast, namespace, "bad")
    receiver.event("Denied")

    holdfast.webhook.restart(*holdfast.webhook.flags)  # it then knows as little as another replica
    for name in ("bad", "bad-last"):
        eventually(lambda name=name: "the gate is shut" in str(write(holdfast, namespace, name)))

    eventually(lambda: "bad-last" in subjects(receiver))
    assert subjects(receiver) == ["bad", "bad-last"]


def test_a_receiver_that_hangs_or_is_down_delays_nobody_and_gets_everything_later(gate, holdfast, namespace, receiver):
    with closing(Receiver()) as other:
        gate(CONFIG_MAP, preDeployChecks=[BAD], notify=[{"url": receiver.url}, {"url": other.url}])
        receiver.open.clear()
        assert write(holdfast, namespace, "bad-1")
        eventually(lambda: receiver.tries)
        assert write(holdfast, namespace, "good") is None
        assert write(holdfast, namespace, "bad-2")
        eventually(lambda: subjects(other) == ["bad-1", "bad-2"])
        assert receiver.taken == []
        receiver.open.set()
        eventually(lambda: "bad-2" in subjects(receiver))

        receiver.stop()
        for name in ("bad-3", "bad-4"):
            assert write(holdfast, namespace, name)
        (complaint,) = eventually(lambda: holdfast.events(namespace, "NotificationFailed"))
        assert str(receiver.port) not in complaint["message"].replace(namespace, "")
        assert holdfast.webhook.metric("holdfast_notifications_queued", destination="policy") >= 2
        receiver.start()

        eventually(lambda: list(dict.fromkeys(subjects(receiver))) == ["bad-1", "bad-2", "bad-3", "bad-4"])


def test_a_runs_end_outlives_a_killed_leader_and_keeps_its_id(gate, holdfast, namespace, receiver, sink, tmp_path):
    gate(CONFIG_MAP, preDeployChecks=[FAILS_SOON], notify=[{"url": receiver.url, "events": ["RunFailed"]}])
    receiver.answer = lambda _: 503
    assert write(holdfast, namespace, "bad")
    (run,) = holdfast.runs(namespace)
    name = run["metadata"]["name"]
    first_try = eventually(lambda: receiver.tries)[0]

    def unsent():
        return holdfast.api.get(RUNS, "", name)["status"].get("unsent", [])

    eventually(lambda: [each["sentTo"] for each in unsent()] == [["record"]])
    standby = Process(tmp_path / "standby.log", "controller", f"--url={holdfast.url}", pod_name="standby")
    try:
        standby.start(*holdfast.controller.flags)
        standby.wait_until_ready()
        holdfast.controller.kill()
        eventually(lambda: standby.metric("holdfast_notification_failures_total", destination="policy"), timeout=90)
        receiver.answer = lambda _: 200

        assert receiver.event("RunFailed") == first_try.json
        eventually(lambda: not unsent())
    finally:
        standby.stop()
    assert len(receiver.taken) == len(sink.events("RunFailed", run=name)) == 1
    assert sink.event("RunFailed", run=name)["id"] == first_try.json["id"]
    assert "Traceback" not in standby.log


def test_a_mended_url_gets_what_was_unsent_and_a_new_receiver_nothing_older(gate, holdfast, namespace, receiver):
    gate(CONFIG_MAP, preDeployChecks=[FAILS_SOON])
    assert write(holdfast, namespace, "bad-early")
    eventually(lambda: not holdfast.runs(namespace)[0]["status"].get("unsent"))
    mistyped = {"url": f"http://127.0.0.1:{free_port()}", "events": ["RunFailed"]}
    gate(CONFIG_MAP, preDeployChecks=[FAILS_SOON], notify=[mistyped])
    assert write(holdfast, namespace, "bad-late")

    gate(CONFIG_MAP, preDeployChecks=[FAILS_SOON], notify=[mistyped | {"url": receiver.url}])

    eventually(lambda: not any(run["status"].get("unsent") for run in holdfast.runs(namespace)))
    assert subjects(receiver) == ["bad-late"]


def test_slack_is_asked_for_an_approval_once_and_obeys_nobodys_text(gate, holdfast, namespace, person, receiver):
    alice, bob = person("alice", role="edit"), person("bob", "dba")
    notify = [{"url": receiver.url, "format": "Slack"}]
    gate(
        CONFIG_MAP,
        preDeployChecks=[{"name": "dba", "when": TEST_NAMES, "approval": {"groups": ["dba"]}}],
        notify=notify,
    )
    for _ in range(3):
        run, _ = asked(lambda: alice.api.apply(CONFIG_MAPS, config_map(namespace), timeout=60))
    eventually(lambda: receiver.taken)
    assert holdfast.controller.metric("holdfast_approvals_waiting", policy=namespace) == 1
    assert holdfast.controller.metric("holdfast_approval_wait_seconds", policy=namespace) > 0

    bob.answer(run, "Rejected", reason="<!channel> see <https://example.com|this>")

    eventually(lambda: len(receiver.taken) >= 2)
    asking, failing = (request.json["text"] for request in receiver.taken)
    assert asking.startswith(f"ApprovalNeeded: ConfigMap {namespace}/settings, by alice")
    assert "needs 1 approval from group dba" in asking
    assert f"holdfast approve {run}" in asking
    assert "rejected by bob: &lt;!channel&gt;" in failing
    assert "<" not in json.dumps(receiver.taken[1].json)
    assert eventually(lambda: holdfast.events(namespace, "ApprovalNeeded"))[0]["type"] == "Normal"
    assert holdfast.controller.metric("holdfast_approvals_waiting", policy=namespace) == 0


def test_a_gate_sends_only_to_an_allowed_host_with_a_secret_that_its_account_may_read(holdfast, receiver, team):
    namespace, by_another_name = team.namespace, receiver.url.replace("127.0.0.1", "localhost")

    def complaints():
        return " ".join(
            each["message"] for each in team.api.list(EVENTS, namespace, fields="reason=NotificationFailed")
        )

    for entry, refusal in [
        ({"url": by_another_name}, "only the hosts that an admin has allowed (127.0.0.1)"),
        ({"secretRef": {"namespace": names.SYSTEM_NAMESPACE, "name": "record"}}, "a Gate stays in its own namespace"),
    ]:
        gate = team_gate(namespace, "gate", CONFIG_MAP, preDeployChecks=[BAD], notify=[entry])
        assert refusal in team.admin.apply(gate, check=False).stderr

    secret = put_secret(holdfast, namespace, "hook", url=f"{by_another_name}/a-credential")
    name = team.gate(CONFIG_MAP, preDeployChecks=[BAD], notify=[{"secretRef": secret}])
    assert write(holdfast, namespace, "bad")
    eventually(lambda: f"ServiceAccount {namespace}/holdfast-gate may not read secrets" in complaints())
    eventually(lambda: "notify[0]: ServiceAccount" in str(team.status().get("failedClusters")))

    team.grant(rule("secrets", "get"))
    eventually(lambda: "only the hosts that an admin has allowed" in complaints(), timeout=90)
    assert receiver.tries == []
    assert "a-credential" not in complaints() + holdfast.webhook.log

    put_secret(holdfast, namespace, "hook", url=receiver.url)
    assert receiver.event("Denied")["data"]["policy"] == name


def test_a_secret_without_a_url_shows_in_status_before_anything_is_sent(gate, holdfast, namespace):
    secret = put_secret(holdfast, namespace, "misspelt", URL="http://127.0.0.1:1")
    name = gate(CONFIG_MAP, preDeployChecks=[BAD], notify=[{"secretRef": secret}])

    said = f"problem in in-cluster: notify[0]: Secret {namespace}/misspelt has no key url"
    eventually(lambda: said in holdfast.cli("status", name).stdout)
