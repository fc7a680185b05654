"""Admit, Deny or Wait. Deciding reads and never writes: the caller carries out what the Decision lists."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from webhook.admission.claims import warn_if_in_use
from webhook.admission.decision import Decision, Verdict, refusal
from webhook.admission.judging import PendingRun, judge_policy, not_recorded
from webhook.admission.settling import Settlement
from webhook.admission.siblings import SiblingReviews
from webhook.admission.stored import StoredObjects
from webhook.admission.suggestions import or_waive
from webhook.api.waiver import GateWaiver
from webhook.checks.context import Context
from webhook.kube.errors import Busy, ReadError
from webhook.meta.objects import kind_of
from webhook.policy.compiled import Policy
from webhook.policy.matching import Match
from webhook.policy.request import Request
from webhook.runs.lookup import RunIndex, RunLookup
from webhook.runs.planning import Plan

if TYPE_CHECKING:
    from webhook.kube.targets import Targets

MAX_CASCADE_RUNS = 50


def decide(
    request: Request,
    policies: Callable[[], Iterable[Policy]],
    waivers: Sequence[GateWaiver],
    context: Context,
    called: Policy | None = None,
    *,
    targets: "Targets | None" = None,
    index: RunIndex | None = None,
    received_at: datetime | None = None,
    siblings: SiblingReviews | None = None,
) -> Decision:
    """`called` is the policy whose webhook the API server called. Without it, all are decided, as the client sees it.

    The API server calls every matching webhook and shows whichever denial comes first. So a webhook that does not admit
    at once decides all policies, and each gives the same, whole answer.

    A request that is being held is decided again and again, with the time when it came as `received_at`.
    """
    stored, runs = StoredObjects(targets, context.deadline), RunLookup(context, index)
    judge = partial(judge_policy, request=request, waivers=waivers, context=context, stored=stored)
    judged = [judge(called, called=True)] if called else []
    verdict = Decision(judged[0].findings).verdict if judged else None
    if called is None:
        judged = [judge(policy, called=False) for policy in policies()]
    elif verdict is not Verdict.ADMIT or judged[0].pending or judged[0].graces:
        others = [policy for policy in policies() if _answers_with(policy, called, request)]
        judge_other = partial(judge, called=False, only_enforced=True)
        if others and siblings and verdict is Verdict.DENY:
            with siblings.join(request, waivers, called.ref) as shared:
                judged += shared.of(others, judge_other, context.deadline)
        else:
            judged += map(judge_other, others)
    own = judged[:1] if called else judged
    decision = Decision(
        findings=[found for judgement in judged for found in judgement.findings],
        checks_timed=[timing for judgement in judged for timing in judgement.checks_timed],
        must_record=any(judgement.must_record for judgement in own),
    )
    pending = _within_cascade_limit(decision, [run for judgement in judged for run in judgement.pending])
    gated = [match for judgement in judged for match in judgement.gated if match.uses_runs]
    records = [plan for judgement in own for plan in judgement.records]

    if gated and not request.dry_run:
        settlement = Settlement(decision, context, stored=stored, runs=runs, received_at=received_at or context.now)
        try:
            settlement.settle(gated, pending)
            settlement.conclude(gated)
        except ReadError as error:
            _cannot_read_runs(decision, error, [run.plan.match for run in pending], gated[0])
    if records and decision.verdict is Verdict.ADMIT:
        _plan_records(decision, records, runs, context.now)
    if decision.verdict is Verdict.ADMIT:
        for judgement in own:
            for grace in judgement.graces:
                grace.note(decision)
            decision.findings += filter(None, (warn_if_in_use(match, context) for match in judgement.gated))
    decision.findings.sort(key=lambda found: found.policy)
    return decision


def _answers_with(policy: Policy, called: Policy, request: Request) -> bool:
    """A policy that asks for another version of the object gets another review, and cannot be judged by this one."""
    kind = kind_of(request.target)
    same_version = kind not in policy.scope.kinds or policy.scope.version(kind) == called.scope.version(kind)
    return policy.may_deny and policy.ref != called.ref and same_version


def _within_cascade_limit(decision: Decision, pending: list[PendingRun]) -> list[PendingRun]:
    contents = {run.plan.key: run.plan.match for run in pending if run.plan.match.parent}
    if len(contents) <= MAX_CASCADE_RUNS:
        return pending
    match = min(contents.values(), key=lambda match: match.policy.ref)
    text = (
        f"needs a run, as do {len(contents) - 1} more before {match.parent} can go, and one request may "
        f"start {MAX_CASCADE_RUNS}. Delete the contents first{or_waive(match.policy)}"
    )
    decision.findings.append(refusal(match, text))
    return []


def _cannot_read_runs(decision: Decision, error: ReadError, waiting: list[Match], first: Match) -> None:
    """A request that needs no run, as a waived one does not, waits if the API server is busy, else goes on."""
    busy = isinstance(error, Busy)
    matches = {match.policy.ref: match for match in waiting or ([first] if busy else [])}
    text = f"cannot read its runs: {error}"
    decision.findings += (refusal(match, text, blocked=True, busy=busy) for match in matches.values())
    decision.start, decision.answered, decision.updates = [], [], []


def _plan_records(decision: Decision, plans: list[Plan], runs: RunLookup, now: datetime) -> None:
    try:
        newest = runs.newest_attempts(plan.key for plan in plans)
    except ReadError as error:
        text = f"cannot record its postDeleteChecks: {error}"
        decision.findings += (not_recorded(plan.match, text, busy=isinstance(error, Busy)) for plan in plans)
        if decision.verdict is not Verdict.ADMIT:
            decision.answered, decision.updates = [], []
        return
    for plan in plans:
        run = newest.get(plan.key)
        if run is None or run.status.result.final or run.spec.revoked:
            run = plan.attempt(run.spec.attempt + 1 if run else 1, now)
        decision.records.append(run)
