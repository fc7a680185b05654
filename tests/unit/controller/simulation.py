"""The real webhook's writes and the real run reconciler, over records in memory and a clock that the test moves."""

import copy
import itertools
from datetime import timedelta

from tests.conditions import FINAL, assert_sound
from tests.unit.admission.world import NOW, make, policy_object
from webhook.admission.decide import decide
from webhook.api.run import GateRun
from webhook.checks.context import Context, Environment
from webhook.checks.fleet.threads import Background
from webhook.checks.job.check import CompiledJobCheck
from webhook.checks.job.preflight import JobPreflight
from webhook.checks.job.runner import JobRunner
from webhook.checks.objects.check import ObjectCheck
from webhook.checks.objects.runner import ObjectRunner
from webhook.checks.queue import JobQueue
from webhook.checks.runners import Runners
from webhook.checks.window.check import WindowCheck, WindowRunner
from webhook.controller.runs.pruning import prunable
from webhook.controller.runs.reconciler import RunReconciler
from webhook.controller.settings import ControllerSettings
from webhook.kube.errors import ApiError
from webhook.languages.health import HealthRules, Library
from webhook.meta.clock import Deadline
from webhook.meta.labels import selects
from webhook.meta.objects import dig, find_condition, labels_of, name_of, namespace_of, uid_of
from webhook.policy.compiled import Policy
from webhook.runs.machine import RunMachine
from webhook.server.runs import RunClient


class CrashError(Exception):
    pass


def widget(name="web", release=1, namespace="shop", uid=None, ready=True):
    status = {"conditions": [{"type": "Ready", "status": str(ready)}]}
    metadata = {"uid": uid} if uid else None
    return make("Widget", name, namespace, metadata, spec={"release": str(release)}, status=status)


def job_check(script="true", **fields):
    env = [{"name": "RELEASE", "value": "$[[ target.spec.release ]]"}]
    pod = {"containers": [{"name": "main", "image": "busybox", "command": [script], "env": env}]}
    return {"name": "job", "jobCheck": {"pod": pod, "timeout": "40s", **fields}}


def merged(stored, patch):
    both = {key: merged(stored[key], value) for key, value in patch.items() if isinstance(stored.get(key), dict)}
    return stored | patch | both


class Runs:
    """What the RunClient and the RunStore need: unique names and conditional writes. It audits each write."""

    def __init__(self, simulation):
        self.stored = {}
        self.ever = {}
        """The last state of each run, pruned or not, by UID."""
        self.writes = 0
        self._simulation = simulation

    def create(self, _, run, timeout=None):
        if name_of(run) in self.stored:
            raise ApiError(409, "it already exists")
        metadata = run["metadata"] | {"uid": f"run-{self.writes}", "generation": 1}
        self._simulation.wake(name_of(run))
        return self._put(run | {"metadata": metadata, "status": {}})

    def patch(self, _, __, name, changes, timeout=None):
        run = self._current(name, dig(changes, "metadata", "resourceVersion"))
        metadata = run["metadata"] | {"generation": run["metadata"]["generation"] + 1}
        self._simulation.wake(name)
        return self._put(run | {"metadata": metadata, "spec": merged(run["spec"], changes["spec"])})

    def revoke(self, name):
        self.patch(None, "", name, {"spec": {"revoked": True}})

    def save_status(self, run):
        def save():
            return self._put(self._current(run.name, run.metadata.resource_version) | {"status": run.status.to_json()})

        return GateRun.model_validate(self._simulation.controller_writes(save))

    def delete(self, run):
        self._current(run.name, run.metadata.resource_version)
        del self.stored[run.name]
        self._simulation.wake(run.name)

    def live(self, name):
        return GateRun.model_validate(self.stored[name]) if name in self.stored else None

    cached = live

    def all(self):
        return [self.live(name) for name in self.stored]

    def _current(self, name, version):
        if name not in self.stored or version not in (None, self.stored[name]["metadata"]["resourceVersion"]):
            raise ApiError(409, "it has changed")
        return self.stored[name]

    def _put(self, run):
        self.writes += 1
        run = run | {"metadata": run["metadata"] | {"resourceVersion": str(self.writes)}}
        assert_sound(run)
        before = dig(self.ever.get(uid_of(run)), "status", default={})
        if before.get("result") in FINAL:
            verdict = ("result", "message", "finishedAt")
            assert [run["status"][key] for key in verdict] == [before[key] for key in verdict], "a result changed"
        self.stored[name_of(run)] = self.ever[uid_of(run)] = run
        self._simulation.changed("GateRun")
        return run


class Jobs:
    """A Job runs until `end` is called or it is deleted."""

    informers = ()
    is_remote = False

    def __init__(self, simulation):
        self.stored = {}
        self.ever = []
        self._simulation = simulation

    def of(self, _):
        return self

    def require_rights(self, _):
        pass

    def tied_to_run(self, job, _):
        return job

    def belongs_to(self, job, run):
        return owner_of(job)["uid"] == run.metadata.uid

    @property
    def running(self):
        return [job for job in self.stored.values() if "status" not in job]

    def end(self, job, *, passing):
        job["status"] = {"conditions": [{"type": "Complete" if passing else "Failed", "status": "True"}]}
        self._simulation.wake(owner_of(job)["name"])

    def create(self, job):
        def create():
            if name_of(job) in self.stored:
                raise ApiError(409, "it already exists")
            stored = self.stored[name_of(job)] = copy.deepcopy(job)
            stored["metadata"]["uid"] = f"job-{len(self.ever)}"
            self.ever.append(stored)
            return uid_of(stored)

        return self._simulation.controller_writes(create)

    def delete(self, record):
        self._simulation.controller_writes(lambda: self.stored.pop(record.name, None))
        return True

    def get(self, record):
        return self.stored.get(record.name)

    def pods(self, record):
        job = self.get(record)
        if job in self.running:
            return [{"status": {"phase": "Running"}}]
        return [{"status": {"phase": "Succeeded"}}] if job and find_condition(job, "Complete") else []

    def default_namespace(self, target):
        return target.namespace

    def claim_holder(self, *_):
        return None

    def last_warning(self, *_):
        return None


def owner_of(job):
    return job["metadata"]["ownerReferences"][0]


class Policies:
    def __init__(self):
        self.current = None

    def live(self, _):
        return self.current

    cached = live


class Simulation:
    """A run is looked at only when it asked to be or when something woke it, so a lost wake-up leaves it unfinished."""

    def __init__(self, max_jobs=10, max_runs=200):
        self.now = NOW
        self.settings = ControllerSettings("test", max_jobs=max_jobs, max_runs=max_runs)
        self.runs, self.jobs, self.policies = Runs(self), Jobs(self), Policies()
        self.objects = {}
        self.waivers = []
        self.mishaps = []
        """One for each of the controller's next writes: None, or a function that is handed the write to make."""
        self.environment = Environment(self, None, None, HealthRules(Library(), None))
        self._due = {}
        self._followed = {}
        self.restart_controller()

    def set_policy(self, uid="uid-shop", **spec):
        obj = policy_object(kind="Widget", **spec)
        obj["metadata"]["uid"] = uid
        self.policies.current = Policy(obj)
        assert not self.policies.current.problems
        for name in self.runs.stored:
            self.wake(name)

    def put(self, obj):
        self.objects[obj["kind"], name_of(obj)] = obj
        self.changed(obj["kind"])

    def remove(self, kind, name):
        self.objects.pop((kind, name), None)
        self.changed(kind)

    def select(self, selection, timeout):
        found = self.runs.stored.values() if selection.kind == "GateRun" else self.objects.values()
        return [
            obj
            for obj in found
            if obj["kind"] == selection.kind
            and selection.namespace in ("", namespace_of(obj))
            and selection.name in ("", name_of(obj))
            and selects(selection.labels, labels_of(obj))
        ]

    @property
    def scripts(self):
        """What each Job ran, in the order in which they began."""
        return [job["spec"]["template"]["spec"]["containers"][0]["command"][0] for job in self.jobs.ever]

    def finish_jobs(self, *, passing=True):
        for job in self.jobs.running:
            self.jobs.end(job, passing=passing)
        self.work()

    def waive(self, waiver):
        self.waivers = [waiver]
        for name in self.runs.stored:
            self.wake(name)
        self.work()

    def follow(self, run, selections=()):
        self._followed[run] = {selection.kind for selection in selections}

    def wake(self, name):
        self._due[name] = self.now

    def decide(self, request, **more):
        policy = self.policies.current
        return decide(
            request,
            lambda: [policy],
            self.waivers,
            Context(self.environment, self.now, Deadline.after(600)),
            policy,
            **more,
        )

    def carry_out(self, decision):
        """The writes that a replica makes before it answers. False if a conflict sends it back to decide again."""
        client, deadline = RunClient(self.runs, lambda _: None), Deadline.after(600)
        try:
            client.record(decision.records, self.now, deadline)
            client.update(decision.updates, deadline)
            client.start(decision.start, deadline)
        except ApiError:
            return False
        return True

    def review(self, request, **more):
        decision = self.decide(request, **more)
        assert self.carry_out(decision)
        self.work()
        return decision

    def restart_controller(self):
        self.queue = JobQueue(self.settings.max_jobs, self.wake)
        jobs = JobRunner(self.jobs, self.queue, JobPreflight(self.jobs, lambda _: None))
        runners = Runners(
            {
                CompiledJobCheck: jobs,
                ObjectCheck: ObjectRunner(self.background()),
                WindowCheck: WindowRunner(),
                **self.more_runners(),
            },
            self.fleet_runner(),
        )
        self._reconciler = RunReconciler(
            runs=self.runs,
            machine=RunMachine(policies=self.policies, runs=self.runs, runners=runners, waivers=lambda: self.waivers),
            runners=runners,
            watches=self,
            environment=self.environment,
            report=lambda *_: None,
            clock=lambda: self.now,
        )
        self._due, self._followed = dict.fromkeys(self.runs.stored, self.now), {}
        runners.start(self.runs.all())

    def more_runners(self):
        return {}

    def background(self):
        return Background(self.wake, lambda work: work())

    def fleet_runner(self):
        return None

    def controller_writes(self, write):
        mishap = self.mishaps.pop(0) if self.mishaps else None
        return mishap(write) if mishap else write()

    def work(self):
        """The controller does everything that is due now."""
        for turn in itertools.count():
            assert turn < 500, "the controller is spinning"
            if (name := next((name for name, at in self._due.items() if at <= self.now), None)) is None:
                return
            del self._due[name]
            try:
                delay = self._reconciler.reconcile(name)
            except ApiError:
                delay = 0
            except CrashError:
                self.restart_controller()
                continue
            if delay is not None:
                self._due.setdefault(name, self.now + timedelta(seconds=delay))

    def let_pass(self, **duration):
        """With the controller at work all the while."""
        end = self.now + timedelta(**duration)
        self.work()
        while (soonest := min(self._due.values(), default=end)) < end:
            self.now = soonest
            self.work()
        self.now = end
        self.work()

    def prune(self, at_most=None):
        for run in prunable(self.runs.all(), self.policies.cached, lambda _: True, self.settings, self.now)[:at_most]:
            self.runs.delete(run)

    def changed(self, kind):
        for run, kinds in self._followed.items():
            if kind in kinds:
                self.wake(run)
