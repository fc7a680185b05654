"""A pass is for one change. This says whether it still serves a request, and what is noted when it does."""

from datetime import datetime, timedelta

from webhook.admission.decision import RunUpdate
from webhook.admission.judging import PendingRun
from webhook.admission.stored import StoredObjects
from webhook.api.run import GateRun, MemberUse, Phase, Result
from webhook.checks.outcome import State
from webhook.meta.objects import dig, resource_version_of
from webhook.meta.times import format_microtime
from webhook.runs.attempts import retry_window
from webhook.runs.lookup import RunLookup
from webhook.runs.planning import MAX_MEMBERS, Plan

# Twenty clients that share a pass need not write it twenty times.
_RENEW_USE_AFTER = timedelta(seconds=5)
_EARLIER_RUNS_READ = 4


class Passes:
    """Every method raises ReadError."""

    def __init__(self, stored: StoredObjects, runs: RunLookup, now: datetime, received_at: datetime) -> None:
        self._stored = stored
        self._runs = runs
        self._now = now
        self._received_at = received_at
        self._spent: dict[tuple[str, int], bool] = {}

    def is_spent(self, run: GateRun, plan: Plan) -> bool:
        """Whether the checks that have passed in this run no longer count for this request."""
        key = run.name, id(plan)
        if key not in self._spent:
            void = run.spec.revoked or run.spec.voided_at is not None
            spent = self._is_spent_for_member if plan.release else self._is_spent_for_object
            self._spent[key] = void or spent(run, plan)
        return self._spent[key]

    def use(self, run: GateRun, plan: Plan) -> RunUpdate | None:
        """What to note in a run whose pass admits the request."""
        assert plan.change
        spec, stamp = run.spec, format_microtime(self._now)
        by_member = plan.release is not None and plan.match.phase is Phase.PRE_DEPLOY
        earlier = (spec.members or {}).get(plan.member)
        last_used = (earlier and earlier.admitted_at) if by_member else spec.answered_at
        if last_used and self._now - last_used <= _RENEW_USE_AFTER:
            return None
        noted: dict[str, object] = {"answeredAt": stamp}
        change = self._stored.stamped(plan.match, plan.change)
        if by_member:
            noted["members"] = {plan.member: MemberUse(change=change, admitted_at=self._now).to_json()}
        elif not plan.release:
            noted["change"] = change.to_json()
        # The members of a release arrive together, and would keep overtaking each other's conditional writes.
        shared = plan.release is not None and spec.answered_at is not None
        return RunUpdate(run.name, noted, None if shared else run.metadata.resource_version)

    def inheritable(self, pending: PendingRun, run: GateRun) -> dict[str, str]:
        """For each check of a new run, an earlier run for the same change that has passed it or is running it."""
        plan, valid_for = pending.plan, run.spec.valid_for or timedelta()
        if not any(check.remembered for check in plan.checks):
            return {}
        history = self._runs.history(run.subject, run.spec.policy_uid)
        names = [earlier.name for earlier in history if plan.is_same_change_as(earlier.spec)][:_EARLIER_RUNS_READ]
        sources: dict[str, str] = {}
        for earlier in filter(None, map(self._runs.named, names)):
            # Runs that are older than a spent pass were for the same change, which is over.
            if self.is_spent(earlier, plan) or self._retries_are_over(earlier, plan) or is_undermined(earlier, pending):
                break
            for ref, status in zip(earlier.spec.checks, earlier.check_statuses, strict=False):
                passed = status.result is Result.PASSED and self._now < (status.finished_at or self._now) + valid_for
                under_way = not (status.result.final or earlier.spec.superseded_at)
                if plan.can_inherit(ref) and (passed or under_way):
                    sources.setdefault(ref.name, earlier.name)
        return sources

    def _retries_are_over(self, run: GateRun, plan: Plan) -> bool:
        used_at = run.spec.answered_at if run.status.result is Result.PASSED and not plan.release else None
        return used_at is not None and self._now >= used_at + retry_window(plan.match.policy.spec.max_wait)

    def _is_spent_for_object(self, run: GateRun, plan: Plan) -> bool:
        stored, change = plan.match.request.stored, run.spec.change
        # A request that still carries the object from before that change is harmless: the API server refuses its write.
        if run.status.outdated_by and (stored is None or resource_version_of(stored) >= int(run.status.outdated_by)):
            return True
        if change is None:
            return False
        if run.status.result is Result.PASSED and run.spec.answered_at:
            return self._stored.has_changed(plan.match, change) is not False
        # Proving that nothing was created takes a second, and the controller has been watching in any case.
        if stored is None and self._received_at <= (run.status.finished_at or self._now):
            return False
        return bool(self._stored.has_changed(plan.match, change))

    def _is_spent_for_member(self, run: GateRun, plan: Plan) -> bool:
        assert plan.change
        match = plan.match
        if plan.refills(run.spec):
            return True
        if match.phase is Phase.PRE_DELETE:
            created = dig(match.request.target, "metadata", "creationTimestamp")
            began = min(filter(None, (check.started_at for check in run.status.checks)), default=self._now)
            return created is not None and datetime.fromisoformat(created) > began
        members = run.spec.members or {}
        if (use := members.get(plan.member)) is None:
            expiry = (run.status.finished_at or self._now) + (run.spec.valid_for or timedelta())
            return len(members) >= MAX_MEMBERS or self._now >= expiry
        is_retry = self._now < use.admitted_at + retry_window(match.policy.spec.max_wait)
        if not (is_retry and use.change.is_same_as(plan.change)):
            return True
        return self._stored.has_changed(match, use.change) is not False


def is_undermined(run: GateRun, pending: PendingRun) -> bool:
    """Before a delete, whether a check that a Job had waited for now fails again.

    If the writers of a volume come back after its backup has begun, that backup must admit nothing.
    """
    if run.spec.phase is not Phase.PRE_DELETE:
        return False
    failing = {name for name, outcome in pending.unmet.items() if outcome.state is State.FAIL}
    remembered = {check.name for check in pending.plan.checks if check.remembered}
    statuses = run.status.checks
    return any(
        status.name in remembered and status.started_at and any(before.name in failing for before in statuses[:index])
        for index, status in enumerate(statuses)
    )
