"""Patches of one run that arrive together are written as one, and nobody is told of a write that did not happen."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.support.waiting import eventually
from webhook.kube.errors import ApiError
from webhook.meta.clock import Deadline
from webhook.server.batches import PatchBatches


class SlowServer:
    """The first write lasts until `finish`. The second meets `error`, if one is set."""

    def __init__(self, pool):
        self.writes, self.error = [], None
        self.batches = PatchBatches(self._write)
        self._pool, self._finished = pool, threading.Event()

    def send(self, member, seconds=60):
        patch = {"spec": {"answeredAt": member, "members": {member: {"used": True}}}}
        return self._pool.submit(self.batches.patch, "run", patch, Deadline.after(seconds))

    def send_in_turn(self, members):
        sent = []
        for member in members:
            sent.append(self.send(member))
            eventually(lambda: self.writes and self.batches._queues["run"].senders == len(sent), interval=0.001)
        return sent

    def finish(self):
        self._finished.set()

    def _write(self, name, patch, _):
        self.writes.append((name, patch))
        if name == "run":
            self._finished.wait(60)
        if self.error and len(self.writes) == 2:
            raise self.error


@pytest.fixture
def server():
    with ThreadPoolExecutor(8) as pool:
        yield (server := SlowServer(pool))
        server.finish()


def test_those_that_come_during_a_write_go_next_as_one(server):
    sent = server.send_in_turn("abcd")
    assert not any(each.done() for each in sent)
    server.finish()

    assert [each.result() for each in sent] == [None] * 4
    assert [patch["spec"] for _, patch in server.writes] == [
        {"answeredAt": "a", "members": {"a": {"used": True}}},
        {"answeredAt": "d", "members": {member: {"used": True} for member in "bcd"}},
    ]
    assert server.batches._queues == {}


@pytest.mark.parametrize("error", [ApiError(404, "the run has gone"), RuntimeError("a bug")])
def test_a_failed_write_fails_all_that_were_in_it_and_no_other(server, error):
    server.error = error
    first, *together = server.send_in_turn("abc")
    server.finish()

    assert first.result() is None
    assert all(each.exception() for each in together)
    assert server.send("d").result() is None


def test_a_slow_write_keeps_nobody_past_their_deadline_and_delays_no_other_run(server):
    server.send_in_turn("a")

    with pytest.raises(ApiError, match="did not finish in time"):
        server.send("b", seconds=0).result()
    server.batches.patch("other", {"spec": {}}, Deadline.after(0))
    assert [name for name, _ in server.writes] == ["run", "other"]
