"""Seeing each run to its end. Each step is saved, conditionally, before the next one is taken."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from webhook.api.conditions import with_condition
from webhook.api.run import GateRun, GateRunStatus, Result
from webhook.checks.context import Context, Environment
from webhook.checks.runners import Runners
from webhook.checks.step import Progress, soonest
from webhook.controller.runs.store import RunStore
from webhook.controller.runs.watches import Watches
from webhook.kube.bucket import Bucket
from webhook.meta.clock import Clock, Deadline
from webhook.meta.objects import Json
from webhook.runs.machine import RunMachine

_STEP_SECONDS = 20
_STEPS_PER_RECONCILE = 200
_MESSAGES: Json = {"message": True, "checks": {"__all__": {"message": True, "clusters": {"__all__": {"message"}}}}}

StatusListener = Callable[[GateRunStatus, GateRun], None]
"""Told of each saved change, with the status from before it."""


class RunReconciler:
    def __init__(
        self,
        *,
        runs: RunStore,
        machine: RunMachine,
        runners: Runners,
        watches: Watches,
        environment: Environment,
        report: StatusListener,
        clock: Clock,
        with_unsent: Callable[[GateRun, GateRunStatus], GateRunStatus] = lambda _, status: status,
    ) -> None:
        self._runs = runs
        self._machine = machine
        self._runners = runners
        self._watches = watches
        self._environment = environment
        self._report = report
        self._clock = clock
        self._with_unsent = with_unsent
        # A message with a metric's value in it changes at every look.
        self._rewordings: dict[str, Bucket] = defaultdict(lambda: Bucket(8, 10, lambda: clock().timestamp()))

    def reconcile(self, name: str) -> float | None:
        run = self._runs.cached(name)
        # Most runs are over, and need no live read to find that nothing changes.
        if run and run.status.result.final and run.status.cleaned_up:
            progress = self._step(run)
            if progress.status == run.status:
                return self._wait(run, progress)
        run = self._runs.live(name)
        if run is None:
            self._release(name)
            self._watches.follow(name)
            return None
        for _ in range(_STEPS_PER_RECONCILE):
            progress = self._step(run)
            if progress.status == run.status:
                return self._wait(run, progress)
            if put_off := self._put_off(name, run.status, progress.status):
                return soonest(self._wait(run, progress), put_off)
            status = _with_conditions(progress.status, run.metadata.generation or 0, self._clock())
            before, run = run, self._runs.save_status(run.replace(status=self._with_unsent(run, status)))
            self._runners.saved(before, run)
            self._report(before.status, run)
        return 0.0

    def _step(self, run: GateRun) -> Progress[GateRunStatus]:
        return self._machine.step(run, Context(self._environment, self._clock(), Deadline.after(_STEP_SECONDS)))

    def _wait(self, run: GateRun, progress: Progress[GateRunStatus]) -> float | None:
        if run.status.result.final and run.status.cleaned_up:
            self._release(run.name)
        self._watches.follow(run.name, progress.watch)
        return progress.requeue_after

    def _put_off(self, name: str, before: GateRunStatus, after: GateRunStatus) -> float:
        """Seconds by which to put off a save that changes nothing but messages."""
        if before.model_dump(exclude=_MESSAGES) != after.model_dump(exclude=_MESSAGES):
            return 0.0
        return 0.0 if self._rewordings[name].take() else self._rewordings[name].delay()

    def _release(self, name: str) -> None:
        self._runners.release(name)
        self._rewordings.pop(name, None)


def _with_conditions(status: GateRunStatus, generation: int, now: datetime) -> GateRunStatus:
    conditions = status.conditions
    passed = (status.result is Result.PASSED) if status.result.final else None
    message = status.message or "no check has started"
    for kind, holds in (("Finished", status.result.final), ("Passed", passed)):
        conditions = with_condition(
            conditions, kind, holds, reason=status.result.value, message=message, generation=generation, now=now
        )
    return status.replace(conditions=conditions)
