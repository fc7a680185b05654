"""Checks that create something share one queue, so that a target has one such thing under way at a time."""

from webhook.api.run import CheckStatus, GateRun, Result
from webhook.checks.check import CheckT, Runner
from webhook.checks.queue import JobQueue
from webhook.checks.step import Progress, Step

_LOOK_SOON = 2.0
# The queue wakes a run when its turn comes.
_LOOK_WHILE_QUEUED = 60.0


class QueuedRunner(Runner[CheckT]):
    """A place in the queue follows what has been saved, so it is never given up while something may be running."""

    def __init__(self, queue: JobQueue | None) -> None:
        """A runner for another cluster has no queue: it is called only once it has a place there."""
        self._queue = queue

    def wait_for_turn(self, step: Step) -> Progress[CheckStatus] | None:
        """None once the check may create something."""
        if self._queue is None:
            return None
        if step.run.status.active:
            return Progress(step.status, _LOOK_SOON)
        if reason := self._queue.request(step.run):
            return step.with_status(result=Result.PENDING).waiting(reason, _LOOK_WHILE_QUEUED)
        return None

    def start(self, runs: list[GateRun]) -> None:
        for run in runs:
            if self._queue and run.status.active:
                self._queue.occupy(run)

    def saved(self, before: GateRun, after: GateRun) -> None:
        if self._queue and after.status.active:
            self._queue.occupy(after)
        elif before.status.active or after.status.result.final:
            self.release(after.name)

    def release(self, run_name: str) -> None:
        if self._queue:
            self._queue.leave(run_name)
