"""One review from start to end: decide, write what the decision lists, hold, and decide again."""

import random
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from webhook.admission.decide import decide
from webhook.admission.decision import Decision, Effect, Finding, Verdict
from webhook.admission.siblings import SiblingReviews
from webhook.admission.suggestions import or_waive
from webhook.api.reference import PolicyRef
from webhook.checks.context import Context, Environment
from webhook.kube.errors import ApiError
from webhook.kube.targets import Targets
from webhook.meta.clock import Clock, Deadline, Monotonic, system_clock
from webhook.meta.objects import NAMESPACE, dig, kind_of, own_namespace
from webhook.policy.compiled import Policy
from webhook.policy.identities import is_built_in
from webhook.policy.request import Request
from webhook.policy.store import PolicyStore
from webhook.policy.waiver_store import WaiverStore
from webhook.reporting import metrics
from webhook.server.answer import ANSWER_MARGIN, NOTHING_CHANGED, Answer
from webhook.server.holds import Holds, gates_key
from webhook.server.limiter import AT_ONCE, ConcurrencyLimiter, TeamLane
from webhook.server.pacing import RetrySchedule, held_schedule, unheld_schedule
from webhook.server.reporting import Reporter, audit_annotations
from webhook.server.runs import RunClient, TooManyRunsError

# The writes that a decision lists may use a part of the margin.
_WRITE_MARGIN = 1.1
_MIN_DECIDE_SECONDS = 0.4
# With less than this, running out of time says nothing about the checks, and the next attempt will have more.
_FAIR_DECIDE_SECONDS = 15
# Watches wake a held request. This is for what they cannot see: time passing, and their own failure.
_DECIDE_AGAIN_EVERY = 5
_TRIES_ON_CONFLICT = 4
_WAIT_FOR_LIMITER = 3
# Spread out, or a burst would come back as a burst.
_BUSY_PAUSE = 5, 15
# Long enough for `kubectl replace --force` to create the successor, and for the controller to register it.
_SUCCESSOR_PAUSE = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class WebhookCall:
    """One call of a policy's webhook by the API server."""

    request: Request
    policy: PolicyRef
    policy_uid: str
    generation: int
    timeout: float
    client_gone: Callable[[], bool]


@dataclass(slots=True)
class _Review:
    call: WebhookCall
    started: float
    received_at: datetime
    policy: Policy | None = None
    """As it was at the latest decision."""
    held: bool = False


class RetryLaterError(Exception):
    """There is no verdict for now, through no fault of the request's."""

    def __init__(self, reason: object, pause: int = 5) -> None:
        super().__init__(reason)
        self.pause = pause


class AdmissionHandler:
    def __init__(
        self,
        *,
        policies: PolicyStore,
        waivers: WaiverStore,
        runs: RunClient,
        targets: Targets | None,
        holds: Holds,
        environment: Environment,
        reporter: Reporter,
        no_wait_for: Collection[str] = (),
        clock: Clock = system_clock,
        monotonic: Monotonic = time.monotonic,
    ) -> None:
        self._policies = policies
        self._waivers = waivers
        self._runs = runs
        self._targets = targets
        self._holds = holds
        self._environment = environment
        self._reporter = reporter
        self._no_wait_for = no_wait_for
        self._clock = clock
        self._monotonic = monotonic
        self._limiter = ConcurrencyLimiter()
        self._siblings = SiblingReviews()

    def review(self, call: WebhookCall) -> Answer:
        review, mark = _Review(call, self._monotonic(), self._clock()), self._holds.mark
        user, decision, pause = call.request.username, Decision(), None
        # Kubernetes' controllers and the users in `noWaitFor` come back by themselves, and a wait would stall them.
        patient = not (is_built_in(user) or user in self._no_wait_for)
        try:
            decision = self._decide(review)
            metrics.decision_seconds.observe(self._monotonic() - review.started)
            if patient and decision.worth_holding:
                decision, pause = self._hold(review, mark, decision)
            if decision.exists and _is_server_side_apply(call.request):  # its next attempt is an update
                raise RetryLaterError(f"{decision.exists} has just been created by another request", 1)
            answer = Answer(
                verdict=decision.verdict,
                message=decision.message,
                warnings=decision.warnings,
                retry_after=pause,
                audit=audit_annotations(decision),
                exists=None if decision.having(Effect.DENIED) else decision.exists,
            )
        except RetryLaterError as error:
            message = f"policy {call.policy} cannot decide yet: {error}. {NOTHING_CHANGED}"
            decision, answer = Decision(), Answer(Verdict.WAIT, message, retry_after=error.pause if patient else None)
        seconds = self._monotonic() - review.started
        self._reporter.answered(
            call.request, call.policy, policy=review.policy, decision=decision, answer=answer, seconds=seconds
        )
        return answer

    def _hold(self, review: _Review, mark: int, decision: Decision) -> tuple[Decision, int | None]:
        """The last decision, and the seconds after which the client should come back. Raises RetryLaterError."""
        call, review.held = review.call, True
        with ExitStack() as seat:
            schedule = self._schedule(call, decision, seat)
            while decision.worth_holding and (left := review.started + schedule.hold - self._monotonic()) > 0:
                if not self._holds.draining:
                    keys = {*decision.keys, gates_key(own_namespace(call.request.target))}
                    self._holds.wait(mark, keys, min(left, _DECIDE_AGAIN_EVERY), call.client_gone)
                if self._holds.draining:
                    return decision, 1  # another replica takes over
                if call.client_gone():
                    break  # deciding again could use a pass on a request that no longer exists
                mark, held_by = self._holds.mark, review.policy
                try:
                    decision = self._decide(review)
                except RetryLaterError:
                    continue
                if held_by and review.policy is None:
                    self._reporter.policy_gone(call.request, held_by)
                    raise RetryLaterError(
                        "it was deleted while it held this request, and may be replaced", _SUCCESSOR_PAUSE
                    )
                if decision.disputed and call.request.operation == "DELETE":
                    return decision, 1  # only an answer makes the API server send the target as it is now
        return decision, None if decision.waits_for_people else schedule.pause

    def _schedule(self, call: WebhookCall, decision: Decision, seat: ExitStack) -> RetrySchedule:
        schedule = held_schedule(decision.max_wait, call.timeout)
        if not schedule.hold:
            return schedule
        team = _waiting_team(call, decision)
        if self._holds.take(team):
            seat.callback(self._holds.release, team)
            return schedule
        metrics.holds_refused.inc()
        waited = self._clock() - decision.waiting_since if decision.waiting_since else timedelta()
        return unheld_schedule(decision.max_wait, waited)

    def _decide(self, review: _Review) -> Decision:
        patience = min(_WAIT_FOR_LIMITER, self._deadline(review, 2 * ANSWER_MARGIN).seconds_left)
        with self._limiter.take(self._lane(review.call), patience) as admitted:
            if not admitted:
                raise RetryLaterError(f"it is busy with {AT_ONCE} other requests", random.randint(*_BUSY_PAUSE))
            for _ in range(_TRIES_ON_CONFLICT):
                try:
                    return self._decide_and_write(review)
                except TooManyRunsError as error:
                    raise RetryLaterError(error) from None
                except ApiError as error:
                    if not (error.conflict or error.object_missing):
                        raise RetryLaterError(f"Holdfast cannot read or write its records: {error}") from None
        raise RetryLaterError("its run keeps changing")

    def _lane(self, call: WebhookCall) -> PolicyRef | TeamLane:
        """Which reviews wait for each other."""
        if not self._policies.teams.enabled:
            return call.policy
        namespace = own_namespace(call.request.target)
        if not (call.policy.namespace or self._policies.has_gates(namespace)):
            return call.policy
        return TeamLane(call.policy.owner, namespace, is_namespace=kind_of(call.request.target) == NAMESPACE)

    def _decide_and_write(self, review: _Review) -> Decision:
        call, deadline = review.call, self._deadline(review, ANSWER_MARGIN)
        policy = review.policy = self._policies.at_least(
            call.policy, call.policy_uid, call.generation, deadline.seconds_left
        )
        if policy is None:
            return Decision()
        decision = self._judge(review, policy, deadline)
        deadline = self._deadline(review, _WRITE_MARGIN)
        if decision.records:
            self._record(decision, policy, deadline)
            if decision.verdict is Verdict.DENY:
                return decision
        self._runs.update(decision.updates, deadline)
        if decision.start:
            self._runs.start(decision.start, deadline)
            self._reporter.started(call.request, policy, decision)
        return decision

    def _judge(self, review: _Review, policy: Policy, deadline: Deadline) -> Decision:
        had_time = deadline.seconds_left >= _FAIR_DECIDE_SECONDS
        judge = partial(
            decide,
            review.call.request,
            lambda: self._policies.around(own_namespace(review.call.request.target)),
            context=Context(self._environment, self._clock(), deadline),
            called=policy,
            targets=self._targets,
            index=self._runs,
            received_at=review.received_at,
            siblings=self._siblings,
        )
        waivers = self._waivers.cached()
        decision = judge(waivers)
        # A request that only goes on waiting is woken by the watch when a waiver is made.
        waits_on = review.held and decision.verdict is Verdict.WAIT and not decision.start and self._waivers.watched
        if decision.having(Effect.DENIED, Effect.WAITING, Effect.WAIVED) and not waits_on:
            live = self._waivers.live_if_different(waivers, self._deadline(review, _WRITE_MARGIN).seconds_left)
            decision = decision if live is None else judge(live)
        if decision.having(Effect.DENIED) and deadline.passed and not had_time:
            raise RetryLaterError("too little of the request's time was left to judge its checks")
        if decision.having(Effect.NOT_RECORDED) and deadline.passed and decision.must_record:
            raise RetryLaterError("the request's time ran out before its postDeleteChecks were recorded")
        return decision

    def _record(self, decision: Decision, policy: Policy, deadline: Deadline) -> None:
        """Stores the runs after a delete. What keeps them from being stored is added to the decision."""
        try:
            self._runs.record(decision.records, self._clock(), deadline)
            return
        except TooManyRunsError as error:
            effect = Effect.DENIED if decision.must_record else Effect.NOT_RECORDED
            text = (
                f"cannot record its postDeleteChecks: {error}. Delete fewer objects at once and let their checks "
                f"finish{or_waive(policy)}"
            )
        except ApiError as error:
            if error.conflict or error.object_missing or (error.transient and decision.must_record):
                raise
            effect, text = Effect.NOT_RECORDED, f"will not run its postDeleteChecks: {error}"
        spec = decision.records[0].spec
        target = spec.cascade or spec.target
        decision.findings.append(Finding(effect=effect, policy=policy.ref, phase=spec.phase, target=target, text=text))

    def _deadline(self, review: _Review, margin: float) -> Deadline:
        """That many seconds before the API server stops waiting. Even the shortest call gets a moment."""
        seconds = max(review.call.timeout - margin, _MIN_DECIDE_SECONDS + ANSWER_MARGIN - margin)
        return Deadline(review.started + seconds, self._monotonic)


def _waiting_team(call: WebhookCall, decision: Decision) -> str:
    """A GatePolicy's webhook also holds a request that waits only for Gates. That counts towards their share."""
    teams = {wait.policy.namespace for wait in decision.having(Effect.WAITING)}
    return call.policy.namespace or min(teams, default="")


def _is_server_side_apply(request: Request) -> bool:
    """For a create. A review does not name the HTTP method, but the object's first field manager shows it."""
    managers = dig(request.target, "metadata", "managedFields", default=())
    return any(dig(manager, "operation") == "Apply" for manager in managers)
