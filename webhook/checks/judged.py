"""Checks that are judged anew at each look. In a run, that goes on until they pass, or have passed for `stableFor`."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TypeVar

from webhook.api.check import Check
from webhook.api.run import CheckStatus, Phase, Result
from webhook.checks.check import TIMEOUT_AFTERWARDS, CompiledCheck, Runner
from webhook.checks.context import Context, Variables
from webhook.checks.location import Location
from webhook.checks.outcome import Outcome, State, errored, read_failed
from webhook.checks.shape import MAX_TIMEOUT, check_duration
from webhook.checks.step import POLL, Progress, Step, result_of
from webhook.kube.errors import ReadError, Unreachable
from webhook.kube.selection import Selection
from webhook.languages.cel import FieldPath
from webhook.meta.times import format_duration, format_time

MAX_GAP = timedelta(seconds=10)
"""Any longer between two looks, and nothing is known of the time between them."""

_POLL_UNWATCHABLE = 2.0
_TIME_TO_SETTLE = timedelta(minutes=5)
_NOBODY_LOOKED = errored("for a time, Holdfast was not looking")


class JudgedCheck(CompiledCheck):
    """Takes the check's own `timeout` and `stableFor`."""

    def __init__(self, check: Check, phase: Phase, location: Location) -> None:
        super().__init__(check, phase, location)
        _check_times(check, location)
        self.stable_for = check.stable_for or timedelta()
        if check.timeout is not None:
            self.timeout = check.timeout
        elif self.stable_for:
            self.timeout = self.stable_for + _TIME_TO_SETTLE
        else:
            self.timeout = timedelta() if phase.gates else TIMEOUT_AFTERWARDS

    @property
    def watchable(self) -> bool:
        """Whether its outcome changes only when an object does. Otherwise it is polled more often."""
        return False

    def watched(self, variables: Variables) -> tuple[Selection, ...]:
        """The objects whose every change calls for another look."""
        return ()

    def unreadable(self, error: ReadError, context: Context, *, remote: bool) -> Outcome:
        """`remote` is for a source other than this cluster, whose outage `onError: Pass` may cover."""
        # A client can shorten its own deadline, so running out of time must not count as an outage.
        if remote and isinstance(error, Unreachable) and self.source.on_error == "Pass" and not context.out_of_time:
            return Outcome(State.PASS, str(error), blocked=True)
        return read_failed(error)


def read_of_target(path: FieldPath) -> FieldPath:
    """For the rules of a check that selects nothing, `resource` is the target."""
    return ("target", *path[1:]) if path[0] == "resource" else path


JudgedT = TypeVar("JudgedT", bound=JudgedCheck)


@dataclass(frozen=True, slots=True)
class _Streak:
    of: tuple[str | None, str]
    """The run's UID and the check's name."""
    since: datetime | None = None
    """The first of the looks in a row that passed."""
    looked_until: datetime | None = None
    broken_by: Outcome | None = None
    """What last started the count again."""

    def after(self, outcome: Outcome, began: datetime, ended: datetime) -> "_Streak":
        if outcome.busy:  # neither yes nor no, so it is as if nobody had looked
            return self
        if not outcome.admits:
            return _Streak(self.of, broken_by=outcome)
        if self.looked_until and began - self.looked_until > MAX_GAP:
            return _Streak(self.of, began, ended, _NOBODY_LOOKED)
        return replace(self, since=self.since or began, looked_until=ended)


class JudgedRunner(Runner[JudgedT]):
    """Streaks are kept in memory, on purpose: a new leader has not been looking, so it must count from the start."""

    def __init__(self) -> None:
        self._streaks: dict[str, _Streak] = {}

    def advance(self, check: JudgedT, step: Step) -> Progress[CheckStatus]:
        monotonic = step.context.deadline.monotonic
        began = monotonic()
        outcome, step, watch = self.look(check, step)
        poll = POLL if check.watchable and not outcome.blocked else _POLL_UNWATCHABLE
        if not check.stable_for:
            return step.until_passed(outcome, check.timeout, poll=poll, watch=watch)

        # Waiting for a slow source is looking, but a process that was frozen in mid-look saw nothing.
        took = min(timedelta(seconds=monotonic() - began), MAX_GAP)
        streak = self._streaks[step.run.name] = self._streak(step).after(outcome, step.now, step.now + took)
        if not outcome.admits or streak.since is None:
            return step.until_passed(outcome, check.timeout, poll=poll, watch=watch)
        step, stable_at = step.begin(check.timeout), streak.since + check.stable_for
        if stable_at <= min(step.now, step.status.deadline or step.now):
            return step.ended(Result.PASSED, outcome.message)
        if step.seconds_left <= 0:
            return _never_stable(check, step, streak.broken_by or _NOBODY_LOOKED)
        message = f"it must keep passing for {format_duration(check.stable_for)}, until {format_time(stable_at)}"
        if streak.broken_by:
            message += f". The count last began again because: {streak.broken_by.message}"
        return step.waiting(message, min(poll, step.seconds_left, (stable_at - step.now).total_seconds()), watch)

    def look(self, check: JudgedT, step: Step) -> tuple[Outcome, Step, tuple[Selection, ...]]:
        """The outcome now, the step with anything that is recorded of it, and what to watch."""
        return check.judge(step.variables, step.context), step, check.watched(step.variables)

    def release(self, run_name: str) -> None:
        self._streaks.pop(run_name, None)

    def _streak(self, step: Step) -> _Streak:
        of = step.run.metadata.uid, step.status.name
        streak = self._streaks.get(step.run.name)
        return streak if streak and streak.of == of else _Streak(of)


class JudgedStandIn(Runner[JudgedCheck]):
    """Offline nothing changes, so what passes once passes for ever."""

    def advance(self, check: JudgedCheck, step: Step) -> Progress[CheckStatus]:
        return step.until_passed(check.judge(step.variables, step.context), check.timeout)


def _never_stable(check: JudgedCheck, step: Step, cause: Outcome) -> Progress[CheckStatus]:
    needed, within = format_duration(check.stable_for), format_duration(check.timeout)
    return step.ended(result_of(cause), f"in {within}, it never passed for {needed} on end: {cause.message}")


def _check_times(check: Check, location: Location) -> None:
    if check.timeout and check.timeout > MAX_TIMEOUT:
        location.at("timeout").report("must be at most 24h")
    if check.stable_for is None or not check_duration(check.stable_for, location.at("stableFor")):
        return
    if check.timeout is not None and check.timeout <= check.stable_for:
        location.at("timeout").report(f"must be longer than stableFor ({format_duration(check.stable_for)})")
