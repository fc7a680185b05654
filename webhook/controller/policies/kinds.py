"""How the cluster serves each kind that a policy matches, kept up to date.

Each kind is polled by its own thread, so an aggregated API that hangs delays only the policies that match it.
"""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from webhook.api.reference import PolicyRef
from webhook.kube.client import Client
from webhook.kube.discovery import Discovery
from webhook.kube.errors import ApiError, KindNotServed, ReadError
from webhook.meta.objects import GroupKind, may_be_custom
from webhook.policy.compiled import Policy

_LOOK_UP_TIMEOUT = 5.0
# Discovery has no watch. Built-in kinds change only when the cluster is upgraded.
_POLL_CUSTOM, _POLL_BUILT_IN, _POLL_UNRESOLVED = 2.0, 60.0, 1.0

_Wanted = tuple[GroupKind, str]
"""A kind, and the version that the policy names, if any."""


@dataclass(frozen=True, slots=True)
class DiscoveredKind:
    plural: str = ""
    """Empty if the kind is not served, or could not be looked up."""
    version: str = ""
    """The version in which rules see it. Empty if there is none to convert to."""
    problem: str = ""
    cluster_scoped: bool = False


@dataclass(slots=True)
class _Poll:
    policies: set[PolicyRef] = field(default_factory=set)
    found: DiscoveredKind | None = None
    stopped: threading.Event = field(default_factory=threading.Event)


class DiscoveredKinds:
    def __init__(self, client: Client, changed: Callable[[PolicyRef], None]) -> None:
        self._client = client
        self._changed = changed
        self._polls: dict[_Wanted, _Poll] = {}
        self._lock = threading.Lock()

    def follow(self, policy: Policy) -> Mapping[GroupKind, DiscoveredKind] | None:
        """None until each of the policy's kinds has been looked up once. `changed` is called when there is news."""
        wanted = {(kind, policy.scope.version(kind)) for kind in policy.scope.kinds}
        with self._lock:
            self._release(policy.ref, keep=wanted)
            for key in wanted:
                if key not in self._polls:
                    self._polls[key] = poll = _Poll()
                    threading.Thread(target=self._poll, args=(key, poll), name="discovery", daemon=True).start()
                self._polls[key].policies.add(policy.ref)
            found = {key: served for key in wanted if (served := self._polls[key].found)}
        return {kind: found[kind, version] for kind, version in sorted(found)} if len(found) == len(wanted) else None

    def forget(self, ref: PolicyRef) -> None:
        with self._lock:
            self._release(ref, keep=set())

    def _release(self, ref: PolicyRef, keep: set[_Wanted]) -> None:
        for key in self._polls.keys() - keep:
            self._polls[key].policies.discard(ref)
            if not self._polls[key].policies:
                self._polls.pop(key).stopped.set()

    def _poll(self, key: _Wanted, poll: _Poll) -> None:
        (group, kind), version = key
        while not poll.stopped.is_set():
            interval = _POLL_UNRESOLVED
            try:
                found = self._look_up(group, kind, version)
                if found.version:
                    interval = _POLL_CUSTOM if may_be_custom(group) else _POLL_BUILT_IN
            except ApiError as error:  # an outage says nothing new about the kind
                found = poll.found or DiscoveredKind(problem=f"cannot look up {kind}: {error}")
            with self._lock:
                to_wake = list(poll.policies) if found != poll.found else []
                poll.found = found
            for ref in to_wake:
                self._changed(ref)
            poll.stopped.wait(interval)

    def _look_up(self, group: str, kind: str, version: str) -> DiscoveredKind:
        discovery = Discovery(self._client)  # a new one remembers nothing
        try:
            preferred = discovery.find(group, kind, timeout=_LOOK_UP_TIMEOUT)
        except KindNotServed as error:
            advice = "If its CRD comes later, add `resource` (the plural) to gate it from the start"
            return DiscoveredKind(problem=f"{error}. {advice}")
        found = DiscoveredKind(preferred.plural, preferred.version, cluster_scoped=not preferred.namespaced)
        if version in ("", preferred.version):
            return found
        try:
            return replace(found, version=discovery.find(group, kind, version, _LOOK_UP_TIMEOUT).version)
        except ReadError as error:
            return replace(found, version="", problem=str(error))
