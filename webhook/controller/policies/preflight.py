"""`status.failedClusters`: tries what a policy's checks will need, before a request depends on it.

At rest it only reads. Access reviews and dry runs are made for a new generation, after a failure, and until recovery.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from webhook.api.conditions import MAX_MESSAGE_LENGTH
from webhook.api.policy import ClusterRef, FailedCluster
from webhook.api.reference import PolicyRef
from webhook.api.run import Phase
from webhook.checks.check import Fault
from webhook.checks.context import Metrics
from webhook.checks.runners import Runners
from webhook.controller.policies.pacing import spread
from webhook.controller.policies.probe import LiveProbe
from webhook.controller.settings import ControllerSettings
from webhook.kube.errors import ApiError
from webhook.kube.reader import LiveReader
from webhook.kube.selection import IN_CLUSTER, Selection
from webhook.meta.text import shorten
from webhook.policy.compiled import Policy
from webhook.policy.store import PolicyStore

_EVERY, _WHILE_FAILING, _AFTER_FAILURE = 20.0, 3.0, 1.0
_NAMESPACES_TRIED = 8


@dataclass(slots=True)
class _LastLook:
    policy: Policy
    faults: dict[str, str] | None = None
    """By cluster. None until they have been looked for."""
    suspect: bool = True
    """The next look must be thorough."""
    selected: set[str] = field(default_factory=set)
    """The clusters that its selectors without templates choose."""
    all_tried_at: float = 0.0
    """While some of a fleet fails, the rest is still tried only as often as at rest."""


class Preflight:
    def __init__(
        self,
        *,
        settings: ControllerSettings,
        policies: PolicyStore,
        reader: LiveReader,
        metrics_of: Callable[[PolicyRef], Metrics],
        runners: Runners,
        enqueue: Callable[[PolicyRef, float], None],
        changed: Callable[[PolicyRef], None],
    ) -> None:
        self._settings = settings
        self._policies = policies
        self._reader = reader
        self._metrics_of = metrics_of
        self._runners = runners
        self._enqueue = enqueue
        self._changed = changed
        self._looks: dict[PolicyRef, _LastLook] = {}

    def suspect(self, ref: PolicyRef) -> None:
        """A check has failed, perhaps for a reason that only the webhook has."""
        if look := self._looks.get(ref):
            look.suspect = True
            self._enqueue(ref, _WHILE_FAILING if look.faults else _AFTER_FAILURE)

    def failed_clusters(
        self, policy: Policy, stored: list[FailedCluster], now: datetime, *, also: str = ""
    ) -> list[FailedCluster]:
        """`also` is a fault of this cluster that was found elsewhere."""
        if (look := self._finished_look(policy)) is None:
            return stored
        faults = dict(look.faults or {})
        if also:
            faults[IN_CLUSTER] = shorten("; ".join(filter(None, (also, faults.get(IN_CLUSTER)))), MAX_MESSAGE_LENGTH)
        since = {(failed.cluster_ref.name, failed.failure_message): failed.last_failure_time for failed in stored}
        return [
            FailedCluster(
                cluster_ref=ClusterRef(name=name), failure_message=text, last_failure_time=since.get((name, text), now)
            )
            for name, text in sorted(faults.items())
        ]

    def matching_clusters(self, policy: Policy, stored: list[ClusterRef]) -> list[ClusterRef]:
        if (look := self._finished_look(policy)) is None:
            return stored
        return [ClusterRef(name=name) for name in sorted(look.selected)]

    def reconcile(self, ref: PolicyRef) -> float | None:
        policy = self._policies.cached(ref)
        if policy is None:
            self._looks.pop(ref, None)
            return None
        if (look := self._looks.get(ref)) is None or look.policy is not policy:
            look = self._looks[ref] = _LastLook(policy)
        only_failing = look.faults and not look.suspect and time.monotonic() < look.all_tried_at + _EVERY
        thorough, look.suspect = look.suspect or bool(look.faults), False
        probe = self._probe(policy, thorough, due=frozenset(look.faults or ()) if only_failing else None)
        if not only_failing:
            look.all_tried_at = time.monotonic()
        found: dict[str, list[str]] = defaultdict(list)
        try:
            for cluster, text in () if policy.problems else self._faults(policy, probe):
                if text not in found[cluster]:
                    found[cluster].append(text)
        except ApiError:
            look.suspect |= thorough
            raise
        faults = {cluster: shorten("; ".join(texts), MAX_MESSAGE_LENGTH) for cluster, texts in found.items()}
        if (faults, probe.selected) != (look.faults, look.selected):
            look.selected, look.faults = probe.selected, faults
            self._changed(ref)
        if faults:
            return spread(_WHILE_FAILING, sum(bool(other.faults) for other in self._looks.copy().values()))
        return spread(_EVERY, len(self._looks))

    def _finished_look(self, policy: Policy) -> _LastLook | None:
        look = self._looks.get(policy.ref)
        return look if look and look.faults is not None and look.policy is policy else None

    def _probe(self, policy: Policy, thorough: bool, *, due: frozenset[str] | None) -> LiveProbe:
        return LiveProbe(
            settings=self._settings,
            reader=self._reader,
            metrics=self._metrics_of(policy.ref),
            policy=policy.ref,
            namespaces=policy.scope.namespaces[:_NAMESPACES_TRIED] or ("",),
            thorough=thorough,
            scope=policy.scope,
            due=due,
        )

    def _faults(self, policy: Policy, probe: LiveProbe) -> Iterator[Fault]:
        for phase in Phase:
            for check in policy.checks[phase]:
                for cluster, fault in self._runners.preflight(check, probe):
                    yield cluster, f"check {check.name}: {fault}"
        for index, entry in enumerate(policy.spec.notify):
            if entry.secret_ref and (problem := probe.why_no_secret(entry.secret_ref, None if entry.url else "url")):
                yield IN_CLUSTER, f"notify[{index}]: {problem}"
        yield from _faults_of_matched_objects(policy, probe)


def _faults_of_matched_objects(policy: Policy, probe: LiveProbe) -> Iterator[Fault]:
    """Cascades, deletion protection and checks after the fact list them. A pass is tied to its change by a watch."""
    has_passes = any(check.takes_time for phase in Phase if phase.gates for check in policy.checks[phase])
    if policy.tracks_deploys or any(phase.deletes for phase in policy.phases):
        about = "the objects that it matches"
    elif has_passes:
        about = (
            "the objects that it matches (it still gates them, but a pass may admit a later deploy that looks the same)"
        )
    else:
        return
    for kind in sorted(policy.scope.kinds):
        for namespace in probe.namespaces:
            selection = Selection(*kind, policy.scope.version(kind), namespace)
            if fault := probe.why_unreadable(selection, may_be_unserved=True, watched=has_passes):
                yield IN_CLUSTER, f"{about}: {fault}"
