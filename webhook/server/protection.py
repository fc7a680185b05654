"""Answers the delete of a policy: holds or denies it under `deletionProtection`, and otherwise warns."""

from collections.abc import Callable

from webhook.admission.decision import Verdict
from webhook.admission.protection import PolicyDeletion, decide_deletion, guarded_objects, how_to_lift, name_some
from webhook.api.reference import PolicyRef
from webhook.checks.context import Context, Environment
from webhook.kube.errors import ApiError, Busy, ReadError
from webhook.meta.clock import Clock, Deadline
from webhook.policy.compiled import Policy
from webhook.policy.identities import is_built_in
from webhook.policy.request import Request
from webhook.policy.store import PolicyStore
from webhook.reporting import metrics
from webhook.server.answer import ANSWER_MARGIN, Answer
from webhook.server.holds import Holds
from webhook.server.pacing import held_schedule
from webhook.server.reporting import Reporter
from webhook.server.settings import ServerSettings

# A client that deletes a policy and its objects together may reach the policy first. The denial waits this long.
_GRACE = 3.0
# No watch tells when a guarded object has gone.
_LOOK_EVERY = 1.0


class DeletionHandler:
    def __init__(
        self,
        *,
        settings: ServerSettings,
        policies: PolicyStore,
        holds: Holds,
        environment: Environment,
        reporter: Reporter,
        clock: Clock,
    ) -> None:
        self._settings = settings
        self._policies = policies
        self._holds = holds
        self._environment = environment
        self._reporter = reporter
        self._clock = clock

    def review_policy(self, request: Request, timeout: float, client_gone: Callable[[], bool]) -> Answer:
        if request.target.get("kind") == "Gate" and not self._policies.teams.enabled:
            return Answer(Verdict.ADMIT)
        # From the review, because the watch may not have seen this policy yet.
        policy = Policy(request.target, self._settings.system_namespace)
        if policy.spec.deletion_protection:
            return self._protect(policy, request, timeout, client_gone)
        return Answer(Verdict.ADMIT, warnings=self._warnings(policy, Deadline.after(timeout - ANSWER_MARGIN)))

    def review_definition(
        self, ref: PolicyRef, request: Request, timeout: float, client_gone: Callable[[], bool]
    ) -> Answer:
        """Deleting the GatePolicy CRD deletes every policy, and the API server sends no review for those."""
        try:
            policy = self._policies.live(ref, timeout / 2)
        except ApiError as error:
            return Answer(Verdict.WAIT, f"cannot read policy {ref}, which has deletionProtection: {error}")
        if policy is None or not policy.spec.deletion_protection:
            return Answer(Verdict.ADMIT)
        return self._protect(policy, request, timeout, client_gone)

    def _warnings(self, policy: Policy, deadline: Deadline) -> list[str]:
        try:
            guarded = name_some(guarded_objects(policy, self._context(deadline)))
        except ReadError as error:
            guarded = f"whatever it matches (which could not be listed: {error})"
        if not guarded:
            return []
        return [
            f"without policy {policy.ref}, its preDeleteChecks no longer guard {guarded}. "
            "A policy with deletionProtection: true stays until what it guards is gone"
        ]

    def _protect(self, policy: Policy, request: Request, timeout: float, client_gone: Callable[[], bool]) -> Answer:
        started, deadline = self._clock(), Deadline.after(timeout - ANSWER_MARGIN)
        user, schedule = request.username, held_schedule(policy.spec.max_wait, timeout)
        waits = not (request.dry_run or is_built_in(user) or user in self._settings.no_wait_for)
        hold = Deadline.after(schedule.hold if waits else 0)
        deletion = self._decide(policy, deadline)
        if deletion.verdict is not Verdict.ADMIT and not hold.passed:
            deletion = self._hold(policy, deletion, hold=hold, deadline=deadline, client_gone=client_gone)
        audit = {"verdict": deletion.verdict.value.lower()}
        answer = Answer(deletion.verdict, deletion.message, retry_after=schedule.pause if waits else None, audit=audit)
        self._reporter.deletion_answered(request, policy, answer, (self._clock() - started).total_seconds())
        return answer

    def _hold(
        self,
        policy: Policy,
        deletion: PolicyDeletion,
        *,
        hold: Deadline,
        deadline: Deadline,
        client_gone: Callable[[], bool],
    ) -> PolicyDeletion:
        if not self._holds.take(policy.ref.namespace):
            metrics.holds_refused.inc()
            return deletion
        grace = Deadline.after(_GRACE)
        try:
            while deletion.verdict is Verdict.WAIT or (deletion.verdict is Verdict.DENY and not grace.passed):
                self._holds.wait(self._holds.mark, deletion.run_keys, min(_LOOK_EVERY, hold.seconds_left), client_gone)
                if hold.passed or self._holds.draining or client_gone() or self._was_edited(policy):
                    break
                deletion = self._decide(policy, deadline)
        finally:
            self._holds.release(policy.ref.namespace)
        return deletion

    def _was_edited(self, policy: Policy) -> bool:
        """Then the API server discards the answer and sends the policy as it is now, perhaps without protection."""
        current = self._policies.cached(policy.ref)
        return current is not None and current.uid == policy.uid and current.generation > policy.generation

    def _decide(self, policy: Policy, deadline: Deadline) -> PolicyDeletion:
        try:
            return decide_deletion(policy, self._context(deadline))
        except ReadError as error:
            message = f"policy {policy.ref} has deletionProtection, and cannot tell what it still guards: {error}."
            if isinstance(error, Busy) or deadline.passed:
                return PolicyDeletion(Verdict.WAIT, f"{message} It is safe to repeat this command")
            return PolicyDeletion(Verdict.DENY, f"{message}\n{how_to_lift(policy)}")

    def _context(self, deadline: Deadline) -> Context:
        return Context(self._environment, self._clock(), deadline)
