"""In a run, an approval is counted anew from the stored GateApprovals at each step, so a restart loses nothing."""

from datetime import timedelta
from typing import Self

from webhook.api.run import CheckStatus, GateRun, Result
from webhook.checks.approval.answers import read_answers
from webhook.checks.approval.check import ApprovalCheck, ApprovalCount, senders_of
from webhook.checks.approval.store import ApprovalStore
from webhook.checks.check import Runner, Services
from webhook.checks.step import POLL, Progress, Step
from webhook.kube.errors import ReadError
from webhook.meta.times import format_duration

REJECTION_STANDS_FOR = timedelta(hours=24)

# A watch wakes the run. This is for when that has failed.
_POLL_SLOWLY = 30.0
# Answers that came in time still count, so an outage at the deadline is waited out for this long.
_READ_AFTER_DEADLINE = 300.0


class ApprovalRunner(Runner[ApprovalCheck]):
    def __init__(self, store: ApprovalStore | None = None) -> None:
        self._store = store

    @classmethod
    def in_cluster(cls, services: Services) -> Self:
        return cls(ApprovalStore(services.client, services.wake_run))

    def advance(self, check: ApprovalCheck, step: Step) -> Progress[CheckStatus]:
        step = step.begin(check.timeout)
        try:
            answers = read_answers(step.run, step.context)
        except ReadError as error:
            message = f"cannot read the approvals: {error}"
            if step.seconds_left > -_READ_AFTER_DEADLINE:
                return step.waiting(message, POLL)
            return step.ended(Result.ERROR, message)
        return conclude(check, step, check.count(step.run, answers, senders_of(step.run)))

    def start(self, runs: list[GateRun]) -> None:
        if self._store:
            self._store.start()

    def prune(self, runs: list[GateRun]) -> None:
        if self._store:
            self._store.prune(runs)


def conclude(check: ApprovalCheck, step: Step, counted: ApprovalCount) -> Progress[CheckStatus]:
    """Ends the check or keeps it waiting, as the count says. `step.begin` must have been called."""
    step = step.with_status(approval=counted.to_status())
    if rejection := counted.rejection:
        reason = " ".join(rejection.reason.split())
        message = f"rejected by {rejection.user.username}" + (f": {reason}" if reason else "")
        return step.with_status(stands_until=step.now + REJECTION_STANDS_FOR).ended(Result.FAILED, message)
    if counted.decided:
        return step.ended(Result.PASSED, f"approved by {', '.join(counted.approved_by)}")
    wanted = check.wanted(counted, senders_of(step.run))
    if step.seconds_left > 0:
        return step.waiting(wanted, min(_POLL_SLOWLY, step.seconds_left))
    return step.ended(Result.FAILED, f"was not approved within {format_duration(check.timeout)}: it {wanted}")
