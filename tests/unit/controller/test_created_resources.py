"""The life of a `resourceCheck`'s object, whatever goes wrong at each of the controller's writes."""

import copy

import pytest

from tests.unit.admission.world import NEVER, create, policy, waiver
from tests.unit.controller.simulation import CrashError, Simulation, job_check, widget
from webhook.admission.decision import Verdict
from webhook.api.run import Result
from webhook.checks.own_objects import is_own
from webhook.checks.resource.check import CompiledResourceCheck
from webhook.checks.resource.runner import ResourceRunner
from webhook.kube.errors import ApiError
from webhook.kube.resources import Resource
from webhook.meta.objects import name_of, uid_of

REQUEST = create(widget())
OF_RELEASE = "$[[ target.spec.release ]]"


def backup(**fields):
    manifest = {"apiVersion": "velero.io/v1", "kind": "Backup", "spec": {"of": OF_RELEASE}}
    return {"name": "backup", "resourceCheck": {"manifest": manifest, "timeout": "40s", **fields}}


class WithResources(Simulation):
    """It is the runner's `Resources` too."""

    is_remote = False

    def __init__(self, *checks, **spec):
        self.made, self.ever = {}, []
        self.create_error = self.delete_error = None
        super().__init__()
        self.set_policy(preDeployChecks=list(checks), **spec)

    def more_runners(self):
        return {CompiledResourceCheck: ResourceRunner(self, self.queue)}

    def of(self, _):
        return self

    def find(self, selection):
        return Resource(selection.group, selection.version, "backups", selection.kind)

    def require_rights(self, *_, keep):
        pass

    def create(self, record, obj):
        def write():
            if self.create_error:
                raise self.create_error(record.name)
            assert record.name not in self.made
            stored = self.made[record.name] = copy.deepcopy(obj)
            stored["metadata"]["uid"] = f"backup-{len(self.ever)}"
            self.ever.append(stored)
            return uid_of(stored)

        return self.controller_writes(write)

    def get(self, record):
        return self.made.get(record.name)

    def delete(self, record):
        if self.delete_error:
            raise self.delete_error
        self.controller_writes(lambda: self.made.pop(record.name))

    def reach(self, phase):
        self.ever[-1]["status"] = {"phase": phase}
        self.changed("Backup")
        self.work()

    def hides(self, obj):
        return is_own(obj, self.runs.live, None)


def crash_before(_):
    raise CrashError


def crash_after(write):
    write()
    raise CrashError


def lose_the_answer(write):
    write()
    raise ApiError(0, "no answer")


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("mishap", [crash_before, crash_after, lose_the_answer])
@pytest.mark.parametrize("writes_before", range(7))
def test_a_mishap_at_any_write_creates_no_second_object_and_loses_no_pass(keep, mishap, writes_before):
    sim = WithResources(backup(keep=keep))
    sim.mishaps = [*[None] * writes_before, mishap]
    sim.review(REQUEST)
    sim.let_pass(seconds=3)
    sim.reach("Completed")
    sim.let_pass(seconds=3)

    assert sim.review(REQUEST).verdict is Verdict.ADMIT
    assert (len(sim.ever), len(sim.made)) == (1, keep)
    assert ("ownerReferences" in sim.ever[0]["metadata"]) != keep
    assert sim.runs.all()[0].status.cleaned_up


@pytest.mark.parametrize(
    ("phase", "message"),
    [
        ("PartiallyFailed", "failed: Backup shop/{}: Degraded"),
        ("InProgress", "failed: Backup shop/{} did not pass within 40s: Progressing"),
        (None, "could not be judged: Backup shop/{} was deleted before its outcome was known"),
    ],
)
def test_anything_but_a_pass_denies(phase, message):
    sim = WithResources(backup())
    sim.review(REQUEST)
    sim.reach(phase) if phase else sim.made.clear()
    sim.let_pass(seconds=40)

    decision = sim.review(REQUEST)
    assert decision.verdict is Verdict.DENY
    assert message.format(name_of(sim.ever[0])) in decision.message


def test_a_create_that_keeps_failing_ends_at_the_timeout_and_never_gives_the_name_away():
    sim = WithResources(backup())
    sim.create_error = lambda name: ApiError(403, f'backups "{name}" is forbidden: exceeded quota: few')
    sim.review(REQUEST)
    (status,) = sim.runs.all()[0].status.checks
    assert "exceeded quota" in status.message
    assert status.resource.name not in status.message

    sim.let_pass(seconds=40)
    assert "nothing was created within 40s: its Backup: " in sim.review(REQUEST).message
    assert sim.queue.sizes() == {"live": 0, "queued": 0}


def test_a_waiver_of_another_check_creates_no_second_object():
    sim = WithResources(backup(), job_check())
    sim.review(REQUEST)
    sim.waive(waiver(checks=["job"]))
    sim.review(REQUEST)
    sim.reach("Completed")
    sim.let_pass(seconds=5)

    assert sim.review(REQUEST).verdict is Verdict.ADMIT
    assert (len(sim.runs.all()), len(sim.ever)) == (2, 1)
    assert [run.status.checks[0].resource is None for run in sim.runs.all()] == [False, True]


def test_a_release_creates_one_object_for_all_of_its_members():
    sim = WithResources(backup(), release={"name": "shop", "version": OF_RELEASE})
    members = [create(widget(name)) for name in ("web", "api")]
    assert {sim.review(member).verdict for member in members} == {Verdict.WAIT}
    sim.reach("Completed")

    assert {sim.review(member).verdict for member in members} == {Verdict.ADMIT}
    assert len(sim.ever) == 1


def test_a_target_has_one_object_under_way_at_a_time():
    sim = WithResources(backup())
    sim.review(REQUEST)
    rival = create(widget(release=2), user="bob")
    sim.review(rival)
    sim.restart_controller()
    sim.work()
    assert "queued behind run" in sim.review(rival).message

    sim.reach("Completed")
    assert [obj["spec"]["of"] for obj in sim.ever] == ["1", "2"]


@pytest.mark.parametrize("keep", [True, False])
def test_a_cancelled_run_removes_only_what_was_not_to_be_kept(keep):
    sim = WithResources(backup(keep=keep))
    sim.review(REQUEST)
    sim.runs.revoke(sim.runs.all()[0].name)
    sim.work()

    assert (sim.runs.all()[0].status.result, len(sim.made)) == (Result.CANCELLED, keep)


def test_an_object_that_cannot_be_deleted_gives_up_its_place_in_the_end():
    sim = WithResources(backup(keep=False))
    sim.delete_error = ApiError(403, 'admission webhook "keeper" denied the request')
    sim.review(REQUEST)
    sim.reach("Completed")
    assert sim.queue.sizes()["live"] == 1

    sim.let_pass(minutes=3)
    assert (sim.queue.sizes()["live"], sim.runs.all()[0].status.checks[0].resource.state) == (0, "Kept")


def test_the_object_is_hidden_by_identity_until_its_whole_run_has_ended():
    sim = WithResources(backup(), job_check())
    sim.review(REQUEST)
    (made,) = sim.ever
    look_alikes = [made | {"metadata": made["metadata"] | change} for change in ({"uid": "other"}, {"name": "other"})]
    sim.reach("Completed")

    assert sim.hides(made)
    assert not any(map(sim.hides, look_alikes))
    forbidding = policy(match={"resources": [{"group": "velero.io", "kind": "Backup"}]}, preDeployChecks=[NEVER])
    sim.policies.current, own = forbidding, sim.policies.current
    assert sim.decide(create(made)).verdict is Verdict.DENY, "it exists, so this create is somebody else's"
    sim.policies.current = own

    sim.finish_jobs()
    assert not sim.hides(made)
