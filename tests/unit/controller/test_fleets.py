"""A Job in each of several clusters, through the real run reconciler."""

import random

import orjson
import pytest

from tests.unit.admission.world import NOW, create, make, waiver
from tests.unit.controller.simulation import CrashError, Jobs, Simulation, job_check, widget
from webhook.admission.decision import Verdict
from webhook.api.clusters import ClusterAccess
from webhook.api.result import MAX_RESULT_BYTES
from webhook.api.run import CheckStatus, ClusterStatus, JobRecord
from webhook.checks.creating import MissingRightError
from webhook.checks.fleet.entries import MAX_ENTRIES, trimmed
from webhook.checks.fleet.places import Places
from webhook.checks.fleet.runner import FleetRunner
from webhook.checks.fleet.threads import Background
from webhook.checks.job.runner import JobRunner
from webhook.checks.own_objects import is_own
from webhook.controller.results.content import size_of, status_of
from webhook.kube.errors import ReadError, Unreachable

REQUEST = create(widget())
SELECTOR = {"clusterSelector": {"namespace": "fleet"}}


class Fleet(Simulation):
    """With `deferred`, the steps in other clusters wait in `steps` until the test takes them."""

    def __init__(self, *clusters, checks=None, deferred=False, max_jobs=10, **fields):
        self.there, self.broken, self.steps = {}, {}, []
        self._deferred = deferred
        super().__init__(max_jobs)
        for name in clusters:
            self.register(name)
        self.set_policy(preDeployChecks=checks or [job_check() | SELECTOR | fields])

    def register(self, name):
        self.there[name] = Jobs(self)
        self.there[name].is_remote = True
        self.put(make("Secret", name, "fleet", data={"kubeconfig": ""}))

    def background(self):
        return Background(self.wake, self.steps.append) if self._deferred else super().background()

    def fleet_runner(self):
        self.steps.clear()
        return FleetRunner(self._reach, Places(self.queue.another), self.background())

    def _reach(self, cluster):
        if error := self.broken.get(cluster.name):
            raise error
        return JobRunner(self.there[cluster.name], None, None)

    @property
    def running(self):
        return [name for name, jobs in self.there.items() for _ in jobs.running]

    @property
    def status(self):
        return self.runs.all()[0].status

    def end(self, *clusters, passing=True):
        for name in clusters:
            self.there[name].end(self.there[name].running[0], passing=passing)
        self.let_pass(seconds=2)


def test_no_more_than_max_parallel_run_and_each_has_its_whole_timeout():
    sim = Fleet(*"abcde", maxParallel=2)
    sim.review(REQUEST)
    for expected in ("ab", "cd", "e"):
        sim.let_pass(seconds=30)
        assert sim.running == list(expected)
        sim.end(*expected)
    assert sim.review(REQUEST).verdict is Verdict.ADMIT
    assert (sim.status.cleaned_up, sim.jobs.ever) == (True, [])


def test_one_failure_denies_and_names_its_cluster():
    sim = Fleet("a", "b")
    sim.review(REQUEST)
    sim.end("b", passing=False)
    assert not sim.status.result.final
    sim.end("a")
    assert (sim.status.result, sim.status.message[:30]) == ("Failed", "check job: cluster b: Job shop")


def test_an_empty_set_fails():
    sim = Fleet()
    sim.review(REQUEST)
    assert sim.status.result == "Failed"
    assert "found no Secret in namespace fleet" in sim.status.message


def test_the_set_of_a_later_check_is_fixed_when_the_run_starts():
    sim = Fleet("a", checks=[job_check() | {"name": "first"}, job_check() | SELECTOR])
    sim.review(REQUEST)
    sim.register("late")
    sim.finish_jobs()
    assert sim.running == ["a"]


def test_when_can_skip_single_clusters():
    sim = Fleet("a", "b", when="cluster.name != 'a' && target.spec.release == '1'")
    sim.review(REQUEST)
    sim.end("b")
    assert (sim.status.result, sim.there["a"].ever) == ("Passed", [])


def test_an_outage_is_waited_for_but_unusable_credentials_are_not():
    sim = Fleet("a", "b", "c", maxParallel=1)
    sim.broken = {"a": Unreachable("no answer"), "b": ReadError("`exec` is refused")}
    sim.review(REQUEST)
    assert [entry.result for entry in sim.status.checks[0].clusters] == ["Running", "Error", "Running"]
    sim.end("c")
    sim.let_pass(seconds=40)
    assert sim.status.result == "Error"
    assert "cluster a: after waiting 40s: no answer" in sim.status.message


def test_a_target_has_one_live_job_in_each_cluster_and_a_stuck_one_holds_up_no_other_cluster():
    sim = Fleet("a", "b", max_jobs=1)
    sim.review(REQUEST)
    sim.end("b")
    sim.review(create(widget(release=2), user="bob"))
    assert sim.running == ["a", "b"]
    sim.restart_controller()
    sim.let_pass(seconds=5)
    assert len(sim.there["a"].ever) == 1
    sim.end("a")
    assert len(sim.there["a"].ever) == 2


def test_a_job_of_a_cancelled_run_goes_when_its_cluster_is_back_hours_later():
    sim = Fleet("a")
    sim.review(REQUEST)
    sim.broken["a"] = Unreachable("no answer")
    sim.waive(waiver())
    sim.let_pass(hours=1)
    assert (sim.status.checks[0].clusters[0].result, sim.running) == ("Cancelled", ["a"])
    sim.broken.clear()
    sim.let_pass(minutes=2)
    assert (sim.status.cleaned_up, sim.running) == (True, [])


def test_a_failed_job_is_tried_again_only_in_its_own_cluster():
    sim = Fleet("a", "b", checks=[job_check(retryEvery="3s") | SELECTOR])
    sim.review(REQUEST)
    sim.end("a")
    sim.end("b", passing=False)
    sim.let_pass(seconds=5)
    sim.end("b")
    assert (sim.status.result, [len(jobs.ever) for jobs in sim.there.values()]) == ("Passed", [1, 2])


def test_a_job_there_is_hidden_from_selections_there_and_vouches_for_nothing_here():
    sim = Fleet("a")
    sim.review(REQUEST)
    (job,) = sim.there["a"].running
    assert is_own(job, sim.runs.live, None, elsewhere=True)
    assert not is_own(job, sim.runs.live, None)


def test_a_job_that_may_not_be_deleted_for_now_is_deleted_later(monkeypatch):
    def refuse(_):
        raise MissingRightError("not yet")

    sim = Fleet("a")
    sim.review(REQUEST)
    with monkeypatch.context() as patch:
        patch.setattr(sim.there["a"], "delete", refuse)
        sim.end("a")
        sim.let_pass(minutes=3)
    assert (sim.status.result, len(sim.there["a"].stored)) == ("Passed", 1)
    sim.let_pass(seconds=5)
    assert not sim.there["a"].stored


def test_a_run_whose_every_job_failed_at_length_can_be_stored_and_published():
    text = "é." * 2000
    job = JobRecord(namespace="n" * 63, name="j" * 49, uid="u" * 36, pending_reason=text)
    times = dict.fromkeys(("started_at", "deadline", "finished_at"), NOW)
    texts = dict.fromkeys(("message", "last_failure", "log_tail", "log"), text)
    access = ClusterAccess(namespace="n" * 63, secret="s" * 63)
    entry = ClusterStatus(name="c" * 63, access=access, job=job, result="Failed", show_log=True, **times, **texts)
    sim = Fleet("a")
    sim.review(REQUEST)

    def having(entry):
        clusters = [entry.replace(name=f"{at:063}") for at in range(MAX_ENTRIES)]
        return sim.runs.all()[0].replace(status=sim.status.replace(checks=[CheckStatus(name="job", clusters=clusters)]))

    run = having(trimmed(entry, having(entry)))
    assert len(orjson.dumps(run.to_json())) < 1.5 * 2**20
    assert size_of(status_of(run, None).to_json()) < MAX_RESULT_BYTES


def crash_after(write):
    write()
    raise CrashError


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_order_of_steps_outages_crashes_and_a_waiver_each_job_runs_once_and_goes(seed):
    chance, sim = (
        random.Random(seed),
        Fleet(*"abc", checks=[job_check(timeout="1h") | SELECTOR | {"maxParallel": 2}], deferred=True),
    )
    waived_at, passed = chance.randrange(80) if seed % 2 else None, set()
    sim.review(REQUEST)
    for turn in range(400):
        stormy = turn < 40
        sim.broken = {name: Unreachable("cut") for name in "abc" if stormy and chance.random() < 0.2}
        if stormy and chance.random() < 0.1:
            sim.restart_controller()
        if turn == waived_at:
            sim.waive(waiver())
        if sim.steps:
            sim.steps.pop(chance.randrange(len(sim.steps)))()
        if sim.running and chance.random() < 0.2:
            passed.add(name := chance.choice(sim.running))
            sim.there[name].end(sim.there[name].running[0], passing=True)
        sim.mishaps = [crash_after] if stormy and chance.random() < 0.1 else []
        sim.let_pass(seconds=0.5)
        sim.mishaps = []
        assert len(sim.running) <= 2
        if sim.status.result.final and sim.status.cleaned_up and not sim.steps:
            break
    assert sim.status.result == "Passed" or (waived_at is not None and sim.status.result == "Cancelled")
    assert sim.status.result == "Cancelled" or passed == set("abc")
    assert all(len(jobs.ever) <= 1 and not jobs.stored for jobs in sim.there.values())


class Selecting(Fleet):
    """A run waits for a ConfigMap in cluster a, which has just been found not to answer."""

    def __init__(self):
        check = {"name": "ready", "kind": "ConfigMap", "namespace": "shop", "resourceName": "ready", "timeout": "5m"}
        self.answer, self.reads = Unreachable("no answer"), 0
        super().__init__("a", checks=[check | SELECTOR], deferred=True)
        self.review(REQUEST)
        self.reads = 0

    def select(self, selection, timeout):
        if selection.cluster is None:
            return super().select(selection, timeout)
        self.reads += 1
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


def test_a_selection_in_a_cluster_that_does_not_answer_keeps_no_worker():
    sim = Selecting()
    sim.let_pass(seconds=10)
    assert (sim.reads, len(sim.steps)) == (0, 1)

    sim.answer = [make("ConfigMap", "ready")]
    sim.steps.pop()()
    sim.let_pass(seconds=1)
    assert sim.status.result == "Passed"


def test_a_look_from_an_earlier_outage_passes_nothing():
    sim = Selecting()
    sim.let_pass(seconds=10)
    sim.answer = [make("ConfigMap", "ready")]
    sim.steps.pop()()
    for sim.answer in ([], Unreachable("no answer")):
        sim.let_pass(seconds=30)
    assert sim.status.result == "Running"
