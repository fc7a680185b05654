"""From the status of one check to the status of its run."""

from datetime import datetime

from webhook.api.run import CheckStatus, GateRunStatus, Result
from webhook.checks.step import Progress, Step, stopped


class RunEndedError(Exception):
    """The run is over for a reason that belongs to none of its checks."""

    def __init__(self, result: Result, message: str) -> None:
        super().__init__(message)
        self.result = result


def roll_up(step: Step, progress: Progress[CheckStatus]) -> Progress[GateRunStatus]:
    before = step.run.status
    status = before.replace(
        checks=[progress.status if check.name == progress.status.name else check for check in before.checks]
    )
    if any(check.started_at for check in status.checks):
        status = status.replace(started_at=status.started_at or step.now)
    current = status.current_check
    if current is None:
        status = finish(status, Result.PASSED, "every check passed", step.now)
    elif current.result.final:
        status = finish(status, current.result, f"check {current.name}: {current.message}", step.now)
    else:
        result = current.result if current.message else Result.RUNNING
        status = status.replace(result=result, message=f"check {current.name}: {current.message or 'starting'}")
    return Progress(status, progress.requeue_after, progress.watch)


def finish(status: GateRunStatus, result: Result, message: str, now: datetime) -> GateRunStatus:
    checks = [stopped(check, now) for check in status.checks]
    return status.replace(result=result, message=message, finished_at=now, checks=checks)
