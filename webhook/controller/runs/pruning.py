"""Which finished runs can go. Stored runs are bounded by age and by count, but none goes while it still matters."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun, Phase, Result
from webhook.controller.settings import ControllerSettings
from webhook.policy.compiled import Policy
from webhook.runs.attempts import cascade_of, decides_until

KEPT_ATTEMPTS = 3
KEPT_HEALTHY_REVISIONS = 5
KEPT_UNSENT = 1000
"""Runs that stay beyond the other limits while a receiver is down."""
# Longer than the garbage collector's longest pause, which is the slowest that any client comes back.
_UNANSWERED_FOR = timedelta(hours=1)


def prunable(
    runs: Iterable[GateRun],
    policy_of: Callable[[PolicyRef], Policy | None],
    target_exists: Callable[[GateRun], bool],
    settings: ControllerSettings,
    now: datetime,
) -> list[GateRun]:
    by_policy: dict[PolicyRef, list[GateRun]] = defaultdict(list)
    by_owner: dict[PolicyRef, list[GateRun]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.spec.asked_at, reverse=True):
        by_policy[run.policy].append(run)
        by_owner[run.policy.owner].append(run)
    needed: set[str] = set()
    for ref, newest_first in by_policy.items():
        if policy := policy_of(ref):
            needed |= _still_needed(newest_first, policy, target_exists, now)
    pruned = []
    # A namespace's Gates share one limit, or a team could store any number of runs under ever new names.
    for newest_first in by_owner.values():
        attempts = _attempts_by_key(newest_first)
        # What must stay counts towards the limit first.
        room = settings.max_runs - sum(run.name in needed for run in newest_first)
        surplus = []
        for run in newest_first:
            if run.name in needed or not run.status.result.final or not run.status.cleaned_up:
                continue
            superseded = run.spec.attempt <= max(attempts[run.spec.key]) - KEPT_ATTEMPTS
            if superseded or room <= 0 or now - (run.status.finished_at or now) >= settings.keep_runs_for:
                surplus.append(run)
            else:
                room -= 1
        pruned += _unless_unsent(surplus)
    # Oldest attempt first, or a crash halfway could leave an old pass as the newest attempt, which decides.
    return sorted(pruned, key=lambda run: run.spec.attempt)


def _unless_unsent(newest_first: list[GateRun]) -> list[GateRun]:
    """Later attempts stay with a run that waits for a receiver, or it would become the newest, which decides."""
    waiting = _attempts_by_key([run for run in newest_first if run.status.unsent][:KEPT_UNSENT])
    return [run for run in newest_first if run.spec.key not in waiting or run.spec.attempt < min(waiting[run.spec.key])]


def _attempts_by_key(runs: Iterable[GateRun]) -> dict[str, list[int]]:
    attempts = defaultdict(list)
    for run in runs:
        attempts[run.spec.key].append(run.spec.attempt)
    return attempts


def _still_needed(
    newest_first: list[GateRun], policy: Policy, target_exists: Callable[[GateRun], bool], now: datetime
) -> set[str]:
    own = [run for run in newest_first if run.spec.policy_uid == policy.uid]
    # An earlier attempt that could still decide would take over if its successor went, so the successor stays too.
    deciding = {run.spec.key for run in own if run.spec.phase.gates and _may_decide(run, own, policy, now)}
    attempts = _attempts_by_key(own)
    needed = {run.name for run in own if run.spec.key in deciding and run.spec.attempt == max(attempts[run.spec.key])}

    healthy: dict[str, set[str]] = {}
    for run in own:
        if run.spec.phase is Phase.POST_DEPLOY and target_exists(run):
            if run.spec.target.uid not in healthy:
                needed.add(run.name)
            revisions = healthy.setdefault(run.spec.target.uid, set())
            passed = run.status.result is Result.PASSED and not run.spec.revoked
            if passed and run.spec.revision not in revisions and len(revisions) < KEPT_HEALTHY_REVISIONS:
                revisions.add(run.spec.revision)
                needed.add(run.name)
    return needed


def _may_decide(run: GateRun, others: list[GateRun], policy: Policy, now: datetime) -> bool:
    if run.status.result.failed and run.spec.answered_at is None and not run.status.stands_until:
        return now - (run.status.finished_at or now) < _UNANSWERED_FOR
    return now < decides_until(run, policy.spec.max_wait, cascade_of(run, others) if run.spec.cascade else ())
