"""Turns a change in a run's status into events."""

from collections.abc import Iterator
from dataclasses import replace

from webhook.api.policy import Failure
from webhook.api.run import CheckStatus, ClusterStatus, GateRun, GateRunStatus, Result
from webhook.meta.text import shorten
from webhook.meta.times import format_duration
from webhook.reporting.event import MAX_MESSAGE_LENGTH, Category, Event, Sink
from webhook.reporting.sinks import Broadcaster


class RunReporter:
    def __init__(self, *sinks: Sink) -> None:
        self._sink = Broadcaster(*sinks)

    def __call__(self, before: GateRunStatus, run: GateRun) -> None:
        for event in events_of(before, run):
            self._sink.record(event)


def events_of(before: GateRunStatus, run: GateRun) -> Iterator[Event]:
    earlier = {check.name: check for check in before.checks}
    for check in run.status.checks:
        was = earlier.get(check.name) or CheckStatus(name=check.name)
        was_over = {entry.name for entry in was.clusters if entry.result.final}
        statuses: list[CheckStatus | ClusterStatus] = [check, *(it for it in check.clusters if it.name not in was_over)]
        for status in statuses:
            if not was.result.final and status.job and status.started_at and status.finished_at:
                seconds = (status.finished_at - status.started_at).total_seconds()
                yield replace(_event(Category.JOB, run), result=status.result.value, seconds=seconds)
        yield from _of_approval(was, check, run)
    if run.status.result.final and not before.result.final:
        yield _finished(run)
    if run.status.expired and not before.expired and run.spec.valid_for is not None:
        unused_for = format_duration(run.spec.valid_for)
        text = f"passed, but no request used it within {unused_for}, so nothing was changed. Repeat the command"
        yield _event(Category.NOTICE, run, reason="PassExpired", text=text)


def _of_approval(was: CheckStatus, check: CheckStatus, run: GateRun) -> Iterator[Event]:
    def notice(reason: str, text: str, user: str = "") -> Event:
        event = _event(Category.NOTICE, run, reason=reason, text=text)
        return replace(event, check=check.name, user=user, warning=reason == "Rejected", topic=f"{event.topic} {user}")

    if check.approval is None:
        return
    if was.approval is None and not check.result.final:
        yield notice("ApprovalNeeded", f"waits at check {check.name}, which {check.message}")
    for user in check.approval.approved_by:
        if was.approval is None or user not in was.approval.approved_by:
            yield notice("Approved", f"was approved by {user} (check {check.name})", user)
    if check.approval.rejected_by and not was.result.final:
        yield notice("Rejected", f"was {check.message} (check {check.name})", check.approval.rejected_by)


def _finished(run: GateRun) -> Event:
    status = run.status
    verb = "could not be judged" if status.result is Result.ERROR else status.result.lower()
    failure = None
    if status.result.failed and status.finished_at:
        failed = next((check for check in status.checks if check.result.failed), None)
        failure = Failure(
            time=status.finished_at,
            phase=run.spec.phase,
            target=run.spec.target,
            check=failed.name if failed else "",
            message=shorten(f"{verb}: {failed.message if failed else status.message}", MAX_MESSAGE_LENGTH),
            run=run.name,
        )
    event = _event(Category.RUN, run, reason=f"Run{status.result}", text=f"{verb}: {status.message}")
    return replace(event, result=status.result.value, warning=status.result.failed, failure=failure)


def _event(category: Category, run: GateRun, *, reason: str = "", text: str = "") -> Event:
    return Event(
        category=category,
        policy=run.policy,
        policy_uid=run.spec.policy_uid,
        phase=run.spec.phase,
        target=run.spec.target,
        run=run.name,
        reason=reason,
        message=f"policy {run.policy}, {run.spec.phase} run {run.name} {text}",
        topic=run.spec.phase,
    )
