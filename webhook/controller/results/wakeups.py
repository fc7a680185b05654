"""Which results to look at again when a run, a result, a namespace, a policy or a deployed object changes."""

import threading
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter

from webhook.api.run import GateRun, GateRunSpec, Phase
from webhook.controller.deploys.reconciler import DeployKey
from webhook.controller.results.namespaces import NamespaceState
from webhook.controller.results.store import ResultKey, StoredResult
from webhook.meta.objects import NAMESPACE, GroupKind
from webhook.policy.store import StoredPolicy

# A run takes several steps in a moment, and one write shows them all. Its end is published at once.
_DEBOUNCE = 0.25
_ASKED_AT = attrgetter("asked_at")

_Deployed = tuple[GroupKind, str] | None
"""The kind and name of the target of a run after a deploy. None for any other run."""


class Wakeups:
    def __init__(self, enqueue: Callable[[ResultKey, float], None]) -> None:
        self._enqueue = enqueue
        self._runs: dict[str, dict[_Deployed, dict[str, GateRunSpec]]] = {}
        """By namespace, then by deployed object, then by the run's name."""
        self._historical: set[tuple[str, str]] = set()
        """The results that are published, and have no `latestDeploy`."""
        self._lock = threading.Lock()

    def on_run(self, old: GateRun | None, new: GateRun | None) -> None:
        if (run := new or old) is None or not (namespace := run.spec.target.own_namespace):
            return
        target = run.spec.target
        deployed = ((target.group, target.kind), target.name) if run.spec.phase is Phase.POST_DEPLOY else None
        with self._lock:
            groups = self._runs.setdefault(namespace, {})
            runs = groups.setdefault(deployed, {})
            runs[run.name] = run.spec
            if new is None:
                del runs[run.name]
            if deployed and not (old and new):  # another of them is the newest now
                self._wake_current(namespace, runs)
            if not runs:
                del groups[deployed]
            if not groups:
                del self._runs[namespace]
        has_ended = run.status.result.final and not (old and new and old.status.result.final)
        self._enqueue(ResultKey(namespace, run.name), 0.0 if has_ended else _DEBOUNCE)

    def on_result(self, old: StoredResult | None, new: StoredResult | None) -> None:
        if stored := new or old:
            with self._lock:
                if new and not new.latest_deploy:
                    self._historical.add(stored.key)
                else:
                    self._historical.discard(stored.key)
            self._enqueue(stored.key, 0.0 if stored.asks_for_rerun else _DEBOUNCE)

    def on_namespace(self, old: NamespaceState | None, new: NamespaceState | None) -> None:
        if new and new != old:
            with self._lock:
                for runs in self._runs.get(new.name, {}).values():
                    self._wake(new.name, runs)

    def on_deploy(self, key: DeployKey) -> None:
        namespace = key.name if key.kind == NAMESPACE else key.namespace
        with self._lock:
            self._wake_current(namespace, self._runs.get(namespace, {}).get((key.kind, key.name), {}))

    def on_policy(self, old: StoredPolicy | None, new: StoredPolicy | None) -> None:
        before, after = (stored.in_force if stored else None for stored in (old, new))
        if before is after:
            return
        for policy in filter(None, (before, after)):
            with self._lock:
                for namespace in policy.scope.namespaces or self._runs:
                    for deployed, runs in self._runs.get(namespace, {}).items():
                        if deployed and policy.scope.covers_name(*deployed):
                            self._wake_current(namespace, runs)

    def _wake_current(self, namespace: str, runs: Mapping[str, GateRunSpec]) -> None:
        """Leaves out a target's earlier results. There may be hundreds, and a deploy changes nothing in them."""
        newest = {(spec.policy_uid, spec.target.uid): spec.asked_at for spec in sorted(runs.values(), key=_ASKED_AT)}
        for name, spec in runs.items():
            if (namespace, name) not in self._historical or spec.asked_at == newest[spec.policy_uid, spec.target.uid]:
                self._wake(namespace, [name])

    def _wake(self, namespace: str, runs: Iterable[str]) -> None:
        for name in runs:
            self._enqueue(ResultKey(namespace, name), _DEBOUNCE)
