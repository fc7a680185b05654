"""Making each result what its run says. No run waits for this loop, and it writes only what differs."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from webhook.api.result import LatestDeploy
from webhook.api.run import GateRun, Phase
from webhook.controller.deploys.reconciler import DeployReconciler
from webhook.controller.results import content
from webhook.controller.results.deploys import Deploys, NotListedError
from webhook.controller.results.namespaces import NamespaceState
from webhook.controller.results.reruns import rerun
from webhook.controller.results.store import ResultKey, ResultStore, StoredResult
from webhook.controller.results.viewers import Viewers
from webhook.controller.results.wakeups import Wakeups
from webhook.controller.runs.store import RunStore
from webhook.kube.bucket import Bucket
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.informer import Informer
from webhook.kube.resources import NAMESPACES
from webhook.meta.clock import Clock
from webhook.policy.store import PolicyStore

log = logging.getLogger(__name__)

# Each namespace has a worker. Without this limit, writing results could delay the writes of runs.
_AT_ONCE = 4
_SOON, _WHILE_UNLISTED, _LATER = 1.0, 2.0, 30.0


class ResultReconciler:
    def __init__(
        self,
        client: Client,
        *,
        runs: RunStore,
        policies: PolicyStore,
        deploys: DeployReconciler,
        enqueue: Callable[[ResultKey, float], None],
        clock: Clock,
    ) -> None:
        self._client = client
        self._runs = runs
        self._policies = policies
        self._deploys = Deploys(policies, runs, deploys)
        self._clock = clock
        self._results = ResultStore(client)
        self._viewers = Viewers(client)
        self._namespaces = Informer(client, NAMESPACES, lambda obj, _: NamespaceState.of(obj))
        self._concurrency = threading.Semaphore(_AT_ONCE)
        # Limits the writes when something else keeps rewriting a result.
        self._writes: dict[ResultKey, Bucket] = defaultdict(lambda: Bucket(20, 1, lambda: clock().timestamp()))
        self._refusing: set[str] = set()
        """The namespaces whose refusal has been logged."""
        self.informers: list[Informer[Any]] = [self._results.informer, self._namespaces]
        self.wakeups = wakeups = Wakeups(enqueue)
        runs.informer.listen(wakeups.on_run)
        policies.listen(wakeups.on_policy)
        self._results.informer.listen(wakeups.on_result)
        self._namespaces.listen(wakeups.on_namespace)

    def reconcile(self, key: ResultKey) -> float | None:
        for informer in self.informers:
            if not informer.synced.is_set():
                return _LATER if informer.error else _SOON
        try:
            with self._concurrency:
                return self._reconcile(key)
        except ApiError as error:
            if error.transient or error.conflict or error.not_found:
                raise
            if error.namespace_terminating:
                return None
            if key.namespace not in self._refusing:  # by a quota, say
                self._refusing.add(key.namespace)
                log.warning("cannot publish results in namespace %s: %s", key.namespace, error)
            return _LATER

    def _reconcile(self, key: ResultKey) -> float | None:
        run, stored = self._runs.cached(key.name), self._results.cached(key)
        namespace = self._namespaces.get(key.namespace)
        if run is None or (namespace and not namespace.is_home_of(run)):
            self._writes.pop(key, None)
            if stored:
                self._results.delete(stored)
            return None
        if namespace is None or (namespace.terminating and not stored):
            return None
        if wait := self._writes[key].delay():
            return wait
        if stored and not stored.has_spec(content.spec_of(run)):
            self._writes[key].take()
            self._results.delete(stored)  # and its deletion wakes this again
            return None
        if run.spec.phase is Phase.POST_DEPLOY:
            return self._after_deploy(run, stored, namespace)
        self._publish(self._rerun(run) if stored and stored.asks_for_rerun else run, stored)
        return None

    def _after_deploy(self, run: GateRun, stored: StoredResult | None, namespace: NamespaceState) -> float | None:
        published = stored.latest_deploy if stored else None
        try:
            observed = self._deploys.target_of(run)
        except NotListedError:
            if stored and not stored.asks_for_rerun:
                self._publish(run, stored, latest=published, has_owner=False)
            return _WHILE_UNLISTED
        if observed is None:
            # The garbage collector would delete a result whose owner is gone as often as it was made.
            if stored:
                self._publish(run, stored, has_owner=False)
            return None
        # Revoking a run of an earlier revision would start nothing.
        if stored and stored.asks_for_rerun and observed.revision == run.spec.revision:
            run = self._rerun(run)
        latest = self._deploys.latest(run, observed, namespace_labels=namespace.labels, published=published)
        self._publish(run, stored, latest=latest)
        return None

    def _rerun(self, run: GateRun) -> GateRun:
        if policy := self._policies.of_run(run):
            rerun(self._client, self._runs, run, policy=policy, now=self._clock())
        return self._runs.cached(run.name) or run

    def _publish(
        self, run: GateRun, stored: StoredResult | None, *, latest: LatestDeploy | None = None, has_owner: bool = True
    ) -> None:
        """The status goes first, so that it tells what came of a rerun once the request for it is gone."""
        key, before = ResultKey(run.spec.target.own_namespace, run.name), stored
        with_diff = bool(run.spec.diff) and self._viewers.may_read(run.spec.target)
        spec, status = content.spec_of(run), content.status_of(run, latest, with_diff=with_diff)
        labels, owner = content.labels_for(run), content.owner_of(run)
        stored = stored or self._results.create(key, spec, labels=labels, owner=owner)
        if not stored.has_status(status):
            stored = self._results.save_status(stored, spec, status)
        if changes := stored.repairs(labels, owner if has_owner else None):
            stored = self._results.patch_metadata(stored, changes)
        if stored is not before:
            self._writes[key].take()
        if before is None:
            self._refusing.discard(key.namespace)
