"""The queue and the sender, against a real HTTP server."""

import time
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY

from tests.cluster.support import waiting
from tests.receiver import Receiver
from tests.unit.notifications.test_formats import notification
from webhook.api.base import SecretRef
from webhook.api.reference import PolicyRef
from webhook.policy.teams import Teams
from webhook.reporting.notifications import outbox
from webhook.reporting.notifications.destinations import Destination
from webhook.reporting.notifications.outbox import Delivery, Outbox
from webhook.reporting.notifications.sender import Sender, SendError

SHOP, GATE = PolicyRef("shop"), PolicyRef("gate", "team")
eventually = partial(waiting.eventually, interval=0.005)


def sender(**secret):
    reader = SimpleNamespace(secret=lambda *_, **__: secret)
    return Sender(reader, Teams(allowed_hosts=frozenset({"127.0.0.1"})).allows)


class Queue:
    def __init__(self):
        self.now, self.wanted, self.errors = 0.0, True, []
        self.outbox = Outbox(
            send=sender().send,
            is_wanted=lambda _: self.wanted,
            failed=lambda _, error: self.errors.append(error),
            backoff=(0.005, 0.02),
            monotonic=lambda: self.now,
        )

    def put(self, receiver, *ids, to=None, about=SHOP, done=None):
        for each in ids:
            destination = Destination(url=receiver.url, policy=to)
            self.outbox.put(Delivery(destination, notification(id=str(each), policy=about), done=done))

    def drained(self):
        return not any(count for _, count in self.outbox.queued())

    def close(self):
        self.now += 2 * outbox.GIVE_UP_AFTER
        eventually(self.drained)


@pytest.fixture
def queue():
    with closing(Queue()) as made:
        yield made


@pytest.fixture
def receiver(queue):
    with closing(Receiver()) as server:
        yield server


def ids(receiver):
    return [event["id"] for event in receiver.events()]


def counting(kind, reason):
    def total():
        labels = {"destination": kind, "reason": reason}
        return REGISTRY.get_sample_value("holdfast_notifications_dropped_total", labels) or 0

    before = total()
    return lambda: total() - before


def test_what_waited_for_a_receiver_that_was_down_and_then_busy_arrives_in_order(queue, receiver):
    receiver.stop()
    queue.put(receiver, 1, 2, 3)
    eventually(lambda: queue.errors)
    receiver.answer = lambda _: 503
    receiver.start()
    eventually(lambda: len(receiver.tries) > 3)

    receiver.answer = lambda _: 204

    eventually(queue.drained)
    assert ids(receiver) == ["1", "2", "3"]


def test_a_message_that_is_always_refused_holds_up_no_other_and_is_given_up_in_the_end(queue, receiver):
    dropped = counting("record", "Expired")
    receiver.answer = lambda request: 400 if request.json["id"] == "1" else 200
    queue.put(receiver, 1, 2, 3)
    eventually(lambda: ids(receiver) == ["2", "3"])
    assert dropped() == 0

    queue.now += outbox.GIVE_UP_AFTER

    eventually(lambda: dropped() == 1)


def test_a_receiver_that_has_left_its_policy_is_given_up_sooner(queue, receiver):
    dropped = counting("policy", "ReceiverRemoved")
    receiver.stop()
    queue.wanted = False
    queue.put(receiver, 1, 2, to=SHOP)
    eventually(lambda: len(queue.errors) > 1)
    assert dropped() == 0

    queue.now += outbox.AFTER_REMOVAL

    eventually(lambda: dropped() == 2)


def test_a_flood_displaces_only_its_own_oldest_and_each_is_counted(queue, receiver, monkeypatch):
    monkeypatch.setitem(outbox.LIMITS, "record", 6)
    dropped = counting("record", "QueueFull")
    receiver.open.clear()
    queue.put(receiver, "first", about=None)
    eventually(lambda: receiver.tries)

    queue.put(receiver, "waived")
    queue.put(receiver, *range(20), about=GATE)

    assert dropped() == 16
    assert (["record"], 6) in queue.outbox.queued()
    receiver.open.set()
    eventually(queue.drained)
    assert ids(receiver) == ["first", "waived", "16", "17", "18", "19"]


def test_a_teams_gates_share_a_limit_that_a_dead_receiver_cannot_take_from_a_live_one(queue, receiver, monkeypatch):
    monkeypatch.setitem(outbox.LIMITS, "gate", 4)
    dropped = counting("gate", "QueueFull")
    with closing(Receiver()) as dead:
        dead.stop()
        queue.put(dead, *range(4), to=GATE)
        queue.put(receiver, "a", to=PolicyRef("other", "team"))

        eventually(lambda: ids(receiver) == ["a"])
        assert dropped() == 1


def test_what_a_run_has_stored_is_handed_back_and_not_counted_as_dropped(queue, receiver, monkeypatch):
    monkeypatch.setitem(outbox.LIMITS, "record", 2)
    dropped, outcomes = counting("record", "QueueFull"), []
    receiver.open.clear()
    queue.put(receiver, 1, 2, 3, done=outcomes.append)
    receiver.open.set()

    eventually(lambda: outcomes == [False, True, True])
    assert dropped() == 0


def test_retry_after_is_obeyed_until_the_process_ends(queue, receiver):
    receiver.answer = lambda _: (429, {"Retry-After": "200"})
    queue.put(receiver, 1)
    eventually(lambda: queue.errors)
    time.sleep(0.1)  # many times the backoff
    assert len(receiver.tries) == 1
    receiver.answer = lambda _: 200

    queue.outbox.flush(60)

    assert ids(receiver) == ["1"]


def test_a_redirect_is_not_followed(receiver):
    receiver.answer = lambda _: (307, {"Location": f"{receiver.url}/elsewhere"})

    with pytest.raises(SendError, match=r"^it answered HTTP 307$"):
        sender().send(Destination(url=receiver.url), notification())

    assert [request.path for request in receiver.tries] == ["/"]


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("", "the Secret has no key url"),
        ("127.0.0.1/s3cret", "its URL is not a valid"),
        ("ftp://127.0.0.1/s3cret", "its URL is not a valid"),
        ("http://127.0.0.1:s3cret/", "its URL is not a valid"),
        ("http://me:s3cret@127.0.0.1:{port}/", "must not hold a user or a password"),
        ("http://localhost:{port}/s3cret", "only the hosts that an admin has allowed"),
        ("https://127.0.0.1:{port}/s3cret", "it (did not agree on TLS|closed the connection)"),
    ],
)
def test_a_bad_url_in_a_secret_is_explained_and_not_repeated(receiver, url, problem):
    destination = Destination(secret_ref=SecretRef(namespace="team", name="hook"), policy=GATE)

    with pytest.raises(SendError, match=problem) as refused:
        sender(url=url.format(port=receiver.port).encode()).send(destination, notification())

    assert "s3cret" not in str(refused.value)
    assert receiver.tries == []


def test_the_secrets_url_wins_and_stays_one_request_line(receiver):
    destination = Destination(url=f"{receiver.url}/policy", secret_ref=SecretRef(namespace="a", name="b"), policy=SHOP)

    sender(url=f"{receiver.url}/a b\r\nX: é@1?k=v".encode()).send(destination, notification())
    sender(hmacKey=b"key").send(destination, notification())

    assert [request.path for request in receiver.taken] == ["/a%20b%0D%0AX:%20%C3%A9@1?k=v", "/policy"]
    assert ["X-Signature" in request.headers for request in receiver.taken] == [False, True]
    assert receiver.url not in repr(destination)
