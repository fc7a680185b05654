"""One review from start to end, with the real controller behind it and a clock that holding moves."""

from types import SimpleNamespace

import pytest

from tests.unit.admission.world import ALWAYS, NOW, create, delete, make, update
from tests.unit.controller.simulation import Simulation, job_check, widget
from webhook.api.reference import PolicyRef
from webhook.kube.errors import ApiError, Busy, HistoryGoneError, ReadError
from webhook.policy.teams import TEAMS_OFF
from webhook.server.handler import AdmissionHandler, WebhookCall
from webhook.server.holds import Holds
from webhook.server.reporting import Reporter
from webhook.server.runs import RunClient


class Server(Holds):
    """While a request is held, time passes and the next of `meanwhile` happens."""

    def __init__(self, **spec):
        super().__init__(limit=1)
        self.sim = sim = Simulation()
        sim.set_policy(**spec or {"preDeployChecks": [job_check(timeout="10m")]})
        self.meanwhile, self.events, self.history = [], [], []
        self.client_gone = False
        self.handler = AdmissionHandler(
            policies=SimpleNamespace(
                at_least=lambda *_: sim.policies.current, around=lambda _: [sim.policies.current], teams=TEAMS_OFF
            ),
            waivers=SimpleNamespace(cached=list, watched=True, live_if_different=lambda *_: None),
            runs=RunClient(sim.runs, lambda _: None),
            targets=self,
            holds=self,
            environment=sim.environment,
            reporter=Reporter(SimpleNamespace(record=self.events.append), lambda: sim.now),
            no_wait_for={"argocd"},
            clock=lambda: sim.now,
            monotonic=lambda: self.elapsed,
        )

    @property
    def elapsed(self):
        return (self.sim.now - NOW).total_seconds()

    def review(self, request=None, timeout=30):
        call = WebhookCall(
            request=request or create(widget()),
            policy=PolicyRef("shop"),
            policy_uid="uid-shop",
            generation=0,
            timeout=timeout,
            client_gone=lambda: self.client_gone,
        )
        return self.handler.review(call)

    def wait(self, _mark, _keys, seconds, _client_gone):
        self.sim.let_pass(seconds=seconds)
        if self.meanwhile:
            self.meanwhile.pop(0)()

    def current(self, selection, _):
        return self.sim.objects.get((selection.kind, selection.name)), "10"

    def changes(self, *_):
        if isinstance(self.history, Exception):
            raise self.history
        return iter(self.history)

    def replicas_path(self, *_):
        return ""


def at_version(obj, version):
    return obj | {"metadata": obj["metadata"] | {"resourceVersion": str(version)}}


@pytest.mark.parametrize(("timeout", "held_for"), [(30, 25), (10, 7), (3, 0)])
def test_a_hold_ends_before_the_api_server_stops_waiting(timeout, held_for):
    server = Server()
    answer = server.review(timeout=timeout)
    assert (answer.verdict, answer.retry_after, server.elapsed, server.count) == ("Wait", 5, held_for, 0)


def test_a_held_request_is_admitted_as_soon_as_its_job_passes():
    server = Server()
    server.meanwhile = [server.sim.finish_jobs]
    assert (server.review().verdict, server.elapsed) == ("Admit", 5)


@pytest.mark.parametrize("user", ["argocd", "system:kube-controller-manager"])
def test_whoever_retries_by_itself_is_answered_at_once_and_its_job_still_starts(user):
    server = Server(preDeleteChecks=[job_check()])
    answer = server.review(delete(widget(), user=user))
    assert (answer.verdict, answer.retry_after, server.elapsed, len(server.sim.runs.all())) == ("Wait", None, 0, 1)


def test_without_a_free_hold_the_client_is_told_when_to_come_back():
    server = Server()
    assert server.take()
    assert (server.review().retry_after, server.elapsed) == (2, 0)


def test_a_replica_that_stops_hands_its_requests_to_another():
    server = Server()
    server.meanwhile = [server.drain]
    assert (server.review().retry_after, server.elapsed) == (1, 5)


def test_no_pass_is_used_for_a_client_that_has_hung_up():
    server = Server()
    server.meanwhile = [lambda: (server.sim.finish_jobs(), setattr(server, "client_gone", True))]
    assert server.review().verdict == "Wait"
    assert server.sim.runs.all()[0].spec.answered_at is None


def test_a_request_whose_policy_goes_is_sent_to_the_successor_and_that_is_on_record():
    server = Server()
    server.meanwhile = [lambda: setattr(server.sim.policies, "current", None)]
    answer = server.review()
    assert (answer.verdict, answer.retry_after) == ("Wait", 10)
    assert "PolicyDeleted" in [event.reason for event in server.events]
    assert server.review().verdict == "Admit"


@pytest.mark.parametrize(("operation", "verdict", "retry_after"), [("Update", "Deny", 5), ("Apply", "Wait", 1)])
def test_a_name_that_is_taken_during_a_hold_is_an_error_only_for_a_plain_create(operation, verdict, retry_after):
    server, obj = Server(), widget()
    obj["metadata"]["managedFields"] = [{"manager": "kubectl", "operation": operation}]
    server.meanwhile = [lambda: server.sim.put(widget())]
    answer = server.review(create(obj))
    assert (answer.verdict, answer.retry_after, answer.exists is not None) == (verdict, retry_after, verdict == "Deny")


def test_a_twin_whose_create_is_stored_while_the_history_is_read_starts_no_second_job():
    server = Server()
    server.meanwhile = [server.sim.finish_jobs]
    assert server.review().verdict == "Admit"

    def stored_meanwhile():
        server.sim.put(widget())
        yield widget()

    server.history = stored_meanwhile()
    assert (server.review().exists.name, len(server.sim.runs.all())) == ("web", 1)


@pytest.mark.parametrize(
    ("history", "verdict"),
    [
        ([at_version(widget(ready=False), 11), at_version(widget(), 12)], "Admit"),
        ([at_version(widget(release=2), 11), at_version(widget(), 12)], "Wait"),
        ([at_version(widget(), 12), at_version(widget(release=2), 13)], "Admit"),
        (HistoryGoneError(), "Wait"),
        (ReadError("forbidden"), "Admit"),
        (Busy("too many requests"), "Wait"),
    ],
    ids=["only its status changed", "stored and undone", "stored after this copy", "too long ago", "no right", "busy"],
)
def test_a_used_pass_admits_again_only_if_history_shows_that_its_write_was_not_stored(history, verdict):
    server = Server(preDeployChecks=[job_check()], maxWait="0s")
    server.review(update(at_version(widget(), 3), widget(release=2)))
    server.sim.work()
    server.sim.finish_jobs()
    assert server.review(update(at_version(widget(), 3), widget(release=2))).verdict == "Admit"

    server.history = history
    assert server.review(update(at_version(widget(), 12), widget(release=2))).verdict == verdict


@pytest.mark.parametrize("field", ["preDeleteChecks", "postDeleteChecks"])
def test_a_busy_api_server_gives_no_verdict(field, monkeypatch):
    def too_many_requests(*_):
        raise Busy("too many requests")

    server = Server(**{field: [{"name": "unused", "kind": "Pod", "expect": "None"}]})
    monkeypatch.setattr(server.sim, "select", too_many_requests)
    for target in (widget(), make("Namespace", "shop", "")):
        answer = server.review(delete(target))
        assert (answer.verdict, answer.retry_after) == ("Wait", 5)


@pytest.mark.parametrize(
    ("action", "code", "verdict"), [("Deny", 429, "Wait"), ("Audit", 429, "Admit"), ("Deny", 403, "Admit")]
)
def test_a_record_that_cannot_be_stored_is_never_dropped_in_silence(action, code, verdict, monkeypatch):
    def refuse(*_, **__):
        raise ApiError(code, "not now")

    server = Server(postDeleteChecks=[ALWAYS], action=action)
    monkeypatch.setattr(server.sim.runs, "create", refuse)
    answer = server.review(delete(widget()))
    assert answer.verdict == verdict
    assert "not now" in answer.message + "".join(answer.warnings)


def test_nor_is_one_that_there_was_no_time_for(monkeypatch):
    server = Server(postDeleteChecks=[ALWAYS])
    server.sim.put(widget())
    select = server.sim.select

    def slowly(*arguments):
        server.sim.let_pass(seconds=29)
        return select(*arguments)

    monkeypatch.setattr(server.sim, "select", slowly)
    assert server.review(delete(make("Namespace", "shop", ""))).verdict == "Wait"
