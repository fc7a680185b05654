"""One check of one run at one moment, and what comes of it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Generic, Self, TypeVar

from webhook.api.run import CheckStatus, ClusterStatus, GateRun, Result
from webhook.checks.context import Context, Variables
from webhook.checks.outcome import Outcome, State
from webhook.kube.selection import Selection
from webhook.meta.text import shorten
from webhook.meta.times import format_duration

MAX_MESSAGE_LENGTH = 4096
POLL = 5.0
"""Watches wake a waiting run. This is for when one has failed."""

StatusT = TypeVar("StatusT", covariant=True)
EitherStatus = TypeVar("EitherStatus", CheckStatus, ClusterStatus)


@dataclass(frozen=True, slots=True)
class Progress(Generic[StatusT]):
    """A new status, and when to come back. A status that has changed is always looked at again once it is saved."""

    status: StatusT
    requeue_after: float | None = None
    watch: tuple[Selection, ...] = ()
    """Come back also when one of these objects changes."""


@dataclass(frozen=True, slots=True)
class Step:
    run: GateRun
    status: CheckStatus
    variables: Variables
    context: Context

    @property
    def now(self) -> datetime:
        return self.context.now

    @property
    def seconds_left(self) -> float:
        """Of the check's own timeout."""
        return (self.status.deadline - self.now).total_seconds() if self.status.deadline else 0.0

    def with_status(self, **changes: Any) -> Self:
        return replace(self, status=self.status.replace(**changes))

    def begin(self, timeout: timedelta) -> Self:
        """Starts the check's timeout, unless it is running already."""
        if self.status.deadline:
            return self.with_status(result=Result.RUNNING)
        return self.with_status(result=Result.RUNNING, started_at=self.now, deadline=self.now + timeout)

    def waiting(
        self, message: str, requeue_after: float | None = None, watch: tuple[Selection, ...] = ()
    ) -> Progress[CheckStatus]:
        return Progress(self.status.replace(message=shorten(message, MAX_MESSAGE_LENGTH)), requeue_after, watch)

    def ended(self, result: Result, message: str = "") -> Progress[CheckStatus]:
        clusters = [stopped(entry, self.now) for entry in self.status.clusters]
        return self.with_status(result=result, finished_at=self.now, retry_at=None, clusters=clusters).waiting(message)

    def until_passed(
        self, outcome: Outcome, timeout: timedelta, *, poll: float = POLL, watch: tuple[Selection, ...] = ()
    ) -> Progress[CheckStatus]:
        """Ends the check if the outcome passes or its time is up. Until then an error is waited out like a failure."""
        step = self.begin(timeout)
        if outcome.admits:
            return step.ended(Result.PASSED, outcome.message)
        if step.seconds_left > 0:
            return step.waiting(outcome.message, min(poll, step.seconds_left), watch)
        message = f"after waiting {format_duration(timeout)}: {outcome.message}" if timeout else outcome.message
        return step.ended(result_of(outcome), message)


def result_of(failure: Outcome) -> Result:
    return Result.FAILED if failure.state is State.FAIL else Result.ERROR


def stopped(status: EitherStatus, now: datetime) -> EitherStatus:
    """Cancelled, unless it has ended."""
    if status.result.final:
        return status
    message = "stopped" if status.started_at else "not run"
    status = status.replace(result=Result.CANCELLED, message=message, finished_at=now, retry_at=None)
    if isinstance(status, CheckStatus):
        return status.replace(clusters=[stopped(entry, now) for entry in status.clusters])
    return status


def soonest(*delays: float | None) -> float | None:
    return min((delay for delay in delays if delay is not None), default=None)
