"""Runs that wait for an approval. Their senders are noted, no request is held for them, and a rejection lasts."""

from datetime import datetime

from webhook.admission.decision import Decision, Effect, Finding, RunUpdate, finding, refusal
from webhook.admission.judging import PendingRun
from webhook.admission.suggestions import how_to_inspect
from webhook.api.run import GateRun, Result
from webhook.checks.context import Context
from webhook.meta.times import format_microtime
from webhook.runs.lookup import RunLookup
from webhook.runs.planning import Plan

MAX_SENDERS = 100
_FAILURES_READ = 8


class People:
    """Every method raises ReadError."""

    def __init__(self, runs: RunLookup, context: Context) -> None:
        self._runs = runs
        self._context = context

    def standing_refusal(self, plan: Plan, newest: GateRun | None) -> GateRun | None:
        """A run in which somebody refused this change. Waiving or skipping another check gives it another key."""
        if not plan.asks_people:
            return None
        history = self._runs.history(plan.subject, plan.match.policy.uid)
        failed = [run.name for run in history if run.result is Result.FAILED and plan.is_same_change_as(run.spec)]
        for run in (newest, *map(self._runs.named, failed[:_FAILURES_READ])):
            if run and _still_refuses(run, plan, self._context.now):
                return run
        return None

    def note_sender(self, run: GateRun, plan: Plan, decision: Decision) -> None:
        """For a request that waits for the run. One whose sender cannot be noted is refused."""
        sender, senders = plan.match.request.username, run.spec.senders
        if senders is None or sender in senders or run.status.result.final:
            return
        if len(senders) >= MAX_SENDERS:
            text = f"has had this request from {MAX_SENDERS} users (run {run.name}). Leave it to one of them"
            decision.findings.append(refusal(plan.match, text, run=run.name))
        else:
            decision.updates.append(RunUpdate(run.name, {"senders": {sender: format_microtime(self._context.now)}}))

    def wait(self, run: GateRun, pending: PendingRun) -> Finding | None:
        """If the next thing that the run needs is somebody's answer."""
        plan = pending.plan
        if not plan.asks_people or run.status.result.final:
            return None
        passed = {status.name for status in run.status.checks if status.result is Result.PASSED}
        for check in plan.checks:
            if check.name in passed or not (check.needs_run or check.name in pending.unmet):
                continue
            if not (wanted := check.awaited(run, plan.match.request.username, self._context)):
                return None
            text = f"has not finished (run {run.name}): {wanted}\n{how_to_inspect(run)}"
            return finding(Effect.WAITING, plan.match, text, check=check.name, run=run.name, for_people=True)
        return None


def why_pass_is_not_theirs(run: GateRun, plan: Plan) -> Finding | None:
    statuses = {status.name: status for status in run.status.checks}
    for check in plan.checks:
        if check.name in statuses and (reason := check.why_not_for(statuses[check.name], plan.match.request.username)):
            text = f"has passed (run {run.name}), but not for you: {reason}. Ask {run.spec.requester} to repeat it"
            return refusal(plan.match, text, check=check.name, run=run.name)
    return None


def _still_refuses(run: GateRun, plan: Plan, now: datetime) -> bool:
    until, ended_by = run.status.stands_until, run.status.current_check
    if not (until and ended_by) or now >= until or run.spec.revoked:
        return False
    digest = next(ref.digest for ref in run.spec.checks if ref.name == ended_by.name)
    return any((check.name, check.digest) == (ended_by.name, digest) for check in plan.checks)
