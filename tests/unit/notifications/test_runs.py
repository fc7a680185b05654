"""What a run keeps until it has been sent."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from tests.unit.admission.world import NOW, policy
from tests.unit.controller.simulation import job_check
from tests.unit.controller.test_pruning import DAY, pruned, run
from tests.unit.notifications.test_sending import counting
from webhook.api.notify import UnsentEvent
from webhook.api.run import CheckStatus, GateRunStatus, Result
from webhook.controller.notifications.runs import GIVE_UP_AFTER, RunNotifier
from webhook.controller.runs import pruning
from webhook.reporting.notifications.notifier import Notifier

FAILED = GateRunStatus(
    result=Result.FAILED,
    message="check job: exited 1",
    finished_at=NOW,
    checks=[CheckStatus(name="job", result=Result.FAILED, log="the whole log", log_tail="its end", show_log=False)],
)


class Leader:
    def __init__(self, *urls):
        self.now, self.queued = NOW, []
        self.policy = policy(preDeployChecks=[job_check()], notify=[{"url": url} for url in urls])
        self.run = run("key", timedelta(), Result.RUNNING, input={"target": "the input"}, diff="the diff")
        self.restart()

    def restart(self):
        self.queued.clear()
        notifier = Notifier(send=None, record=None, policy_of=None, events=None)
        notifier.outbox = SimpleNamespace(put=self.queued.append)
        informer = SimpleNamespace(listen=lambda _: None)
        self.notifier = RunNotifier(
            None,
            notifier=notifier,
            runs=SimpleNamespace(
                cached=lambda _: self.run, live=lambda _: self.run, save_status=self._save, informer=informer
            ),
            policies=SimpleNamespace(of_run=lambda _: self.policy, on_change=lambda _: None),
            enqueue=lambda *_: None,
            clock=lambda: self.now,
            monotonic=self._seconds,
        )

    def end_run(self, status=FAILED):
        self.run = self.run.replace(status=self.notifier.with_unsent(self.run, status))
        self.look()

    def look(self, after=timedelta()):
        self.now += after
        self.notifier.reconcile(self.run.name)

    def _seconds(self):
        return self.now.timestamp()

    def _save(self, saved):
        self.run = saved


@pytest.mark.parametrize(("urls", "result"), [((), Result.FAILED), (("http://a.test",), Result.PASSED)])
def test_a_run_keeps_nothing_that_nobody_wants(urls, result):
    leader = Leader(*urls)

    leader.end_run(FAILED.replace(result=result))

    assert "unsent" not in leader.run.status.to_json()


def test_a_new_leader_sends_the_same_event_to_those_that_lack_it():
    leader = Leader("http://a.test", "http://b.test", "http://b.test")
    leader.end_run()
    leader.look(timedelta(minutes=1))
    first, second = leader.queued
    first.done(True)
    leader.look(timedelta(minutes=1))

    leader.restart()
    leader.look()

    (again,) = leader.queued
    assert (again.destination, again.notification) == (second.destination, second.notification)
    again.done(True)
    leader.look()
    assert leader.run.status.unsent, "a waiting request may be about to write to the run"
    leader.look(timedelta(minutes=1))
    assert leader.run.status.unsent is None


def test_what_left_the_queue_is_offered_again_until_it_is_too_old():
    leader, dropped = Leader("http://a.test"), counting("policy", "Expired")
    leader.end_run()
    leader.queued[0].done(False)
    leader.look()
    assert (len(leader.queued), dropped()) == (2, 0)

    leader.look(GIVE_UP_AFTER)

    assert (leader.run.status.unsent, dropped()) == (None, 1)


def test_an_event_has_no_log_input_or_diff():
    leader = Leader("http://a.test")
    leader.end_run()

    sent = repr(leader.queued[0].notification)

    assert "exited 1" in sent
    assert [text for text in ("the whole log", "its end", "the input", "the diff") if text in sent] == []


def unsent(stored):
    event = UnsentEvent(id="1", reason="RunPassed", time=NOW, message="passed")
    return stored.replace(status=stored.status.replace(unsent=[event]))


def test_a_run_stays_until_it_is_sent_and_so_do_its_later_attempts():
    attempts = run("a", 4 * DAY), unsent(run("a", 3 * DAY, attempt=2)), run("a", 2 * DAY, attempt=3)

    assert pruned(*attempts, run("b", 2 * DAY)) == ["b-1", "a-1"]


def test_only_so_many_runs_stay_for_a_receiver(monkeypatch):
    monkeypatch.setattr(pruning, "KEPT_UNSENT", 2)

    assert pruned(*(unsent(run(f"d{age}", age * DAY)) for age in (2, 3, 4))) == ["d4-1"]
