"""Finding deploys by watching, so that downtime misses none, and giving each its PostDeploy run."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self

from webhook.api.reference import PolicyRef
from webhook.api.run import MAX_UNFINISHED_RUNS, GateRun, Phase, Result, Target
from webhook.checks.check import CompiledCheck
from webhook.checks.context import Context, Environment
from webhook.checks.own_objects import is_own
from webhook.controller.deploys.watches import DeployWatches, Observer, Source, Subscription
from webhook.controller.runs.store import RunStore
from webhook.kube.client import TIMEOUT
from webhook.kube.errors import ApiError, ReadError
from webhook.kube.identity import identity_of
from webhook.kube.reader import Connection
from webhook.kube.resources import Resource
from webhook.languages.errors import EvaluationError, UnreadError
from webhook.meta.clock import Clock, Deadline
from webhook.meta.labels import format_selector
from webhook.meta.objects import GroupKind, Json, qualified
from webhook.policy.compiled import Policy
from webhook.policy.matching import namespace_labels_from
from webhook.policy.store import StoredPolicy
from webhook.runs.deploys import ObservedRevision, RevisionTracker, needs_checks, plan_deploy_run, still_counts

log = logging.getLogger(__name__)

# A run is cancelled on a live read, which the watch may not have caught up with.
_AFTER_CANCELLATION = timedelta(seconds=2)
_RETRY_AFTER = 5.0
_LIST_WITHIN = 5.0
_HEALTH_WITHIN = 5.0


@dataclass(frozen=True, slots=True)
class DeployKey:
    """One object under one policy."""

    policy: PolicyRef
    kind: GroupKind
    namespace: str
    name: str

    @classmethod
    def of(cls, policy: PolicyRef, target: Target) -> Self:
        return cls(policy, (target.group, target.kind), namespace=target.namespace, name=target.name)

    def __str__(self) -> str:
        return f"{self.kind[1]} {qualified(self.namespace, self.name)} of policy {self.policy}"


@dataclass(slots=True)
class _Followed:
    policy: Policy
    kinds: dict[GroupKind, dict[str, Subscription]]
    """For each, by the namespace that is watched."""
    complete: bool = False

    @property
    def subscriptions(self) -> list[Subscription]:
        return [subscription for kind in self.kinds.values() for subscription in kind.values()]

    def subscription_for(self, key: DeployKey) -> Subscription | None:
        subscriptions = self.kinds.get(key.kind, {})
        return subscriptions.get(key.namespace) or subscriptions.get("")

    def observed(self, key: DeployKey) -> ObservedRevision | None:
        subscription = self.subscription_for(key)
        return subscription.get(key.namespace, key.name) if subscription else None


class DeployReconciler:
    def __init__(
        self,
        connection: Connection,
        *,
        runs: RunStore,
        environment: Environment,
        enqueue: Callable[[DeployKey], None],
        clock: Clock,
        wake_policy: Callable[[PolicyRef], None],
    ) -> None:
        self._connection = connection
        self._runs = runs
        self._environment = environment
        self._enqueue = enqueue
        self._clock = clock
        self._wake_policy = wake_policy
        self._watches = DeployWatches(connection.client)
        self._followed: dict[PolicyRef, _Followed] = {}
        runs.informer.listen(self._on_run)

    def follow(self, stored: StoredPolicy) -> bool:
        """Whether every kind is being watched. One whose CRD is missing is worth another try."""
        policy = stored.policy
        followed = self._followed.get(policy.ref)
        if followed is None or followed.policy is not policy or any(each.too_wide for each in followed.subscriptions):
            self.forget(policy.ref)
            followed = self._followed[policy.ref] = _Followed(policy, {})
        complete, started = True, list[Subscription]()
        for kind in sorted(policy.scope.kinds) if policy.tracks_deploys else ():
            try:
                resource = self._connection.discovery.find(*kind, policy.scope.version(kind))
                if kind not in followed.kinds and (resource.namespaced or not policy.scope.home):
                    followed.kinds[kind] = self._subscribe(stored, resource)
                    started += followed.kinds[kind].values()
            except (ReadError, ApiError):
                complete = False
        # `reconcile` has dropped whatever a watch reported before its subscription was stored.
        for subscription in started:
            subscription.report_all()
        # The policy is Ready only after this, so that the very next deploy can be rolled back to what it replaces.
        deadline = Deadline.after(_LIST_WITHIN)
        for subscription in started:
            while not (subscription.synced or subscription.failing or deadline.passed):
                time.sleep(0.02)
        followed.complete = complete
        return complete

    def forget(self, policy: PolicyRef) -> None:
        if followed := self._followed.pop(policy, None):
            for subscription in followed.subscriptions:
                self._watches.unsubscribe(subscription)

    def subscription_for(self, policy: Policy, target: Target) -> Subscription | None:
        """The one that would have this object, if this generation of the policy is being followed."""
        followed = self._followed.get(policy.ref)
        if followed is None or followed.policy is not policy:
            return None
        return followed.subscription_for(DeployKey.of(policy.ref, target))

    def target_exists(self, run: GateRun) -> bool:
        """Whether a PostDeploy run's target is still there and followed. True if that cannot be told."""
        followed, key = self._followed.get(run.policy), DeployKey.of(run.policy, run.spec.target)
        if followed is None or not followed.complete or followed.policy.problems:
            return True
        subscription = followed.subscription_for(key)
        if subscription is None or not subscription.healthy:
            return subscription is not None
        observed = followed.observed(key)
        return observed is not None and observed.target.uid == run.spec.target.uid

    def reconcile(self, key: DeployKey) -> float | None:
        followed = self._followed.get(key.policy)
        observed = followed.observed(key) if followed else None
        if followed is None or observed is None or not observed.covered:
            return None
        policy, healthy = followed.policy, observed.healthy
        history = self._runs.deploys_of(policy.uid, observed.target.uid)
        if not needs_checks(policy, observed, history[-1] if history else None):
            return self._ensure(policy, healthy, checks=[], history=history) if healthy else None
        if not history and healthy and _is_baseline(healthy, observed, policy):
            self._ensure(policy, healthy, checks=[], history=history)
        return self._ensure(policy, observed, checks=policy.checks[Phase.POST_DEPLOY], history=history)

    def _ensure(
        self, policy: Policy, observed: ObservedRevision, *, checks: Sequence[CompiledCheck], history: list[GateRun]
    ) -> float | None:
        """Creates the revision's run, if one is due."""
        namespace, now = observed.target.namespace, self._clock()
        if history and (newest := history[-1]).spec.revision == observed.revision:
            result = newest.status.result
            if not result.final or still_counts(newest, policy, observed, checks):
                return None
            if result is Result.CANCELLED and now < (newest.status.finished_at or now) + _AFTER_CANCELLATION:
                return _AFTER_CANCELLATION.total_seconds()
        context = Context(self._environment, now, Deadline.after(TIMEOUT)).for_policy(policy.ref)
        if namespace and not policy.scope.covers_namespace(namespace, namespace_labels_from(context)):
            return None
        if self._count_unfinished(policy.ref, namespace) >= MAX_UNFINISHED_RUNS:
            return _RETRY_AFTER
        try:
            plan = plan_deploy_run(policy, observed, checks, context)
        except UnreadError as error:
            log.warning("policy %s cannot start its run for %s yet: %s", policy.ref, observed.target, error)
            return _RETRY_AFTER
        attempt = max((run.spec.attempt for run in history if run.spec.key == plan.key), default=0) + 1
        self._runs.create(plan.attempt(attempt, now))
        return None

    def _count_unfinished(self, policy: PolicyRef, namespace: str) -> int:
        return sum(
            run.spec.phase is Phase.POST_DEPLOY and run.policy.owner == policy.owner
            for run in self._runs.unfinished(namespace)
        )

    def _subscribe(self, stored: StoredPolicy, resource: Resource) -> dict[str, Subscription]:
        policy, tracker = stored.policy, RevisionTracker(stored)

        def observe(obj: Json, previous: ObservedRevision | None, is_news: bool) -> ObservedRevision:
            observed = tracker.observe(obj, previous, is_news=is_news)
            if is_own(obj, self._runs.cached, policy.ref):
                return replace(observed, covered=False)
            if policy.spec.allow_rollback and observed.covered and self._is_healthy(obj, policy.ref):
                return replace(observed, healthy=replace(observed, healthy=None))
            return observed

        observer = Observer(
            observe=observe,
            changed=lambda observed: self._enqueue(DeployKey.of(policy.ref, observed.target)),
            refused=lambda: self._wake_policy(policy.ref),
        )
        source = Source(
            resource=resource,
            labels=format_selector(policy.scope.object_selector),
            identity=identity_of(policy.ref),
            judges_health=policy.spec.allow_rollback,
        )
        return self._watches.subscribe(source, policy.scope.namespaces if resource.namespaced else (), observer)

    def _is_healthy(self, obj: Json, policy: PolicyRef) -> bool:
        health, deadline = self._environment.health, Deadline.after(_HEALTH_WITHIN)
        try:
            return health.assess_for_gate(obj, self._clock(), deadline=deadline, policy=policy).is_healthy
        except EvaluationError:
            return False

    def _on_run(self, old: GateRun | None, new: GateRun | None) -> None:
        run = new or old
        if run and run.spec.phase is Phase.POST_DEPLOY and run.status.result.final:
            self._enqueue(DeployKey.of(run.policy, run.spec.target))


def _is_baseline(healthy: ObservedRevision, latest: ObservedRevision, policy: Policy) -> bool:
    """Whether it was there before the policy, needed no checks, and was replaced before it could be recorded."""
    return healthy.revision != latest.revision and not (healthy.deployed or policy.spec.check_existing)
