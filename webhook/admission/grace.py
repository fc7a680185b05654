"""A release that has begun to go through may finish, although a check with a `grace` has since stopped passing.

Admission knows no end of a release, and the next member may reach another replica. So a member that is admitted shortly
before such a check may fail leaves a run as the record of that. Nothing waits for this run.
"""

from dataclasses import dataclass
from datetime import datetime

from webhook.admission.decision import Decision, RunUpdate
from webhook.admission.stored import StoredObjects
from webhook.api.run import GateRun, MemberUse, Phase
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Context, Variables
from webhook.languages.errors import BusyError, EvaluationError
from webhook.meta.objects import dig
from webhook.meta.times import format_microtime
from webhook.policy.matching import Match
from webhook.runs.lookup import RunLookup
from webhook.runs.planning import MAX_MEMBERS, Plan, plan_release_run


@dataclass(frozen=True, slots=True)
class Grace:
    """One member's part in its release's grace, under one check."""

    plan: Plan
    newest: GateRun | None
    passing: bool
    """Whether the check passes now. Only a member that is admitted then starts the time, or renews it."""
    now: datetime

    @property
    def until(self) -> datetime | None:
        """How long this request may still go through, or None if it may not."""
        run = self.newest
        if run is None or run.spec.answered_at is None or run.spec.revoked or run.spec.voided_at:
            return None
        until = run.spec.answered_at + self.plan.checks[0].grace
        return until if self.now < until and self._belongs_to(run) else None

    def note(self, decision: Decision) -> None:
        """For a request that is admitted."""
        assert self.plan.change
        run, plan = self.newest, self.plan
        member = {plan.member: MemberUse(change=self.plan.change, admitted_at=self.now)}
        if run is None or self.until is None:
            run = plan.attempt(run.spec.attempt + 1 if run else 1, self.now)
            # `validFor` keeps it from being pruned: it may be renewed for one grace, and then serve for another.
            noted = {"answered_at": self.now, "members": member, "valid_for": 2 * plan.checks[0].grace}
            decision.start.append(run.replace(spec=run.spec.replace(**noted)))
            return
        renewal = {"answeredAt": format_microtime(self.now)} if self.passing else {}
        members = {key: use.to_json() for key, use in member.items()}
        decision.updates.append(RunUpdate(run.name, {"members": members, **renewal}))

    def _belongs_to(self, run: GateRun) -> bool:
        """Like a release's pass, it serves one change of each member, and deletes only what was there at the start."""
        assert self.plan.change
        match, members = self.plan.match, run.spec.members or {}
        if self.passing and self.now >= run.spec.asked_at + self.plan.checks[0].grace:
            return False
        created = dig(match.request.target, "metadata", "creationTimestamp")
        if match.phase is Phase.PRE_DELETE and created and datetime.fromisoformat(created) > run.spec.asked_at:
            return False
        use = members.get(self.plan.member)
        return use.change.is_same_as(self.plan.change) if use else len(members) < MAX_MEMBERS


def find_grace(
    match: Match, check: CompiledCheck, variables: Variables, context: Context, *, stored: StoredObjects, passing: bool
) -> Grace | None:
    """None if no grace can apply to this request, or be started by it. Raises ReadError and BusyError."""
    policy = match.policy
    if not (check.grace and policy.release and match.enforces):
        return None
    # A Namespace takes all of its members at once.
    if passing and (match.parent or match.request.dry_run or not check.may_fail_within_grace(context.now)):
        return None
    try:
        release = policy.release.fill(variables, match.phase)
        plan = plan_release_run(match, [check], stored.change(match), release, context)
    except BusyError:
        raise
    except EvaluationError:
        return None
    return Grace(plan, RunLookup(context).newest_attempts([plan.key]).get(plan.key), passing, context.now)
