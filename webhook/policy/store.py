"""The cluster's GatePolicies and Gates, watched. Each is compiled again only when it or a template of its changes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from webhook.api.reference import PolicyRef
from webhook.api.run import GateRun
from webhook.kube.client import TIMEOUT, Client
from webhook.kube.informer import Informer, Listener, whole
from webhook.kube.resources import GATES, POLICIES, TEMPLATES, Resource
from webhook.meta.clock import Deadline
from webhook.meta.digest import digest
from webhook.meta.objects import Json, dig, find_condition, uid_of
from webhook.policy.compiled import Policy
from webhook.policy.teams import TEAMS_OFF, Teams
from webhook.policy.templates import FindTemplate, no_templates
from webhook.reporting import metrics

_MARK_DIGITS = 10


@dataclass(frozen=True, slots=True)
class StoredPolicy:
    policy: Policy
    metadata: Json
    status: Json
    enabled: bool = True
    """False for a Gate while teams are off."""

    @property
    def terminating(self) -> bool:
        return "deletionTimestamp" in self.metadata

    @property
    def is_ready(self) -> bool:
        ready = find_condition({"status": self.status}, "Ready")
        return (dig(ready, "status"), dig(ready, "observedGeneration")) == ("True", self.policy.generation)

    @property
    def in_force(self) -> Policy | None:
        """Deleting a policy lifts its gate at once, whatever finalizers it has."""
        return self.policy if self.enabled and "deletionTimestamp" not in self.metadata else None


def store_policy(
    system_namespace: str,
    obj: Json,
    previous: StoredPolicy | None,
    *,
    teams: Teams | None = None,
    find_template: FindTemplate = no_templates,
) -> StoredPolicy:
    metadata = {key: value for key, value in obj["metadata"].items() if key not in ("managedFields", "annotations")}
    policy = previous.policy if previous else None
    if policy is None or (policy.uid, policy.generation) != (uid_of(obj), metadata["generation"]):
        policy = Policy(obj, system_namespace, teams, find_template)
    enabled = teams is None or teams.enabled or not policy.ref.namespace
    return StoredPolicy(policy, metadata, dig(obj, "status", default={}), enabled)


def resource_of(ref: PolicyRef) -> Resource:
    return GATES if ref.namespace else POLICIES


def gate_mark(gate: Policy) -> str:
    """Says in a URL which Gate is meant, and in which form. It has no names, because other teams can see that URL."""
    return f"{_short(str(gate.ref))}-{_short(gate.stamp)}-{gate.generation}"


def _short(text: str) -> str:
    return digest(text)[:_MARK_DIGITS]


def _forget_metrics(old: StoredPolicy | None, new: StoredPolicy | None) -> None:
    if old and new is None:
        metrics.forget(str(old.policy.ref))


class PolicyStore:
    def __init__(self, client: Client, system_namespace: str, teams: Teams = TEAMS_OFF) -> None:
        self.teams = teams
        self._client = client
        self.template_informer = Informer(client, TEMPLATES, whole)
        self.template_informer.listen(self._recompile)
        self._store = partial(store_policy, system_namespace, teams=teams, find_template=self.template_informer.get)
        self.informer = Informer(client, POLICIES, self._store)
        self.gate_informer = Informer(client, GATES, self._store)
        """While teams are off, only the controller starts it, to tell each Gate why it is not Ready."""
        self._gates: dict[str, dict[str, StoredPolicy]] = {}
        """Those in force, by namespace and name."""
        self.gate_informer.listen(self._index)
        self.listen(_forget_metrics)

    def informer_of(self, ref: PolicyRef) -> Informer[StoredPolicy]:
        return self.gate_informer if ref.namespace else self.informer

    def listen(self, listener: Listener[StoredPolicy]) -> None:
        self.informer.listen(listener)
        self.gate_informer.listen(listener)

    def on_change(self, changed: Callable[[PolicyRef], None]) -> None:
        """Calls `changed` when a policy is created, edited or deleted, but not when only its status changes."""

        def listener(old: StoredPolicy | None, new: StoredPolicy | None) -> None:
            if (stored := new or old) and (old and old.in_force) is not (new and new.in_force):
                changed(stored.policy.ref)

        self.listen(listener)

    def values(self) -> list[StoredPolicy]:
        """Also those that are not in force."""
        return self.informer.values() + self.gate_informer.values()

    def all(self) -> list[Policy]:
        return [policy for stored in self.values() if (policy := stored.in_force)]

    def has_gates(self, namespace: str) -> bool:
        return namespace in self._gates

    def around(self, namespace: str) -> list[Policy]:
        """What to judge a request in this namespace by, besides the policy whose webhook was called.

        A Gate that is not Ready may not be registered, and must not come into force through another's webhook.
        """
        gates = [stored for stored in self._gates.get(namespace, {}).values() if stored.is_ready]
        return [policy for stored in self.informer.values() + gates if (policy := stored.in_force)]

    def _recompile(self, *_: Json | None) -> None:
        def recompiled(stored: StoredPolicy) -> StoredPolicy:
            policy = stored.policy.with_templates(self.template_informer.get)
            return stored if policy is stored.policy else replace(stored, policy=policy)

        self.informer.revise(recompiled)
        self.gate_informer.revise(recompiled)

    def live_templates(self, deadline: Deadline) -> FindTemplate:
        """What it returns raises ApiError."""

        def find(name: str) -> Json | None:
            if template := self._client.get(TEMPLATES, "", name, deadline.seconds_left):
                self.template_informer.remember(template)
            return template

        return find

    def _index(self, old: StoredPolicy | None, new: StoredPolicy | None) -> None:
        """Replaces a namespace's entry rather than editing it, because other threads read it without a lock."""
        if stored := new or old:
            ref = stored.policy.ref
            others = {name: gate for name, gate in self._gates.get(ref.namespace, {}).items() if name != ref.name}
            if gates := others | ({ref.name: new} if new and new.in_force else {}):
                self._gates[ref.namespace] = gates
            else:
                self._gates.pop(ref.namespace, None)

    def stored(self, ref: PolicyRef) -> StoredPolicy | None:
        return self.informer_of(ref).get(str(ref))

    def cached(self, ref: PolicyRef) -> Policy | None:
        stored = self.stored(ref)
        return stored.in_force if stored else None

    def of_run(self, run: GateRun) -> Policy | None:
        """None if the run's policy has gone, even if another now has its name."""
        policy = self.cached(run.policy)
        return policy if policy and policy.uid == run.spec.policy_uid else None

    def live(self, ref: PolicyRef, timeout: float = TIMEOUT) -> Policy | None:
        """Raises ApiError."""
        deadline = Deadline.after(timeout)
        if (obj := self._client.get(resource_of(ref), ref.namespace, ref.name, timeout)) is None:
            return None
        self.informer_of(ref).remember(obj)
        policy = self._store(obj, self.stored(ref)).in_force
        return policy and policy.with_templates(self.live_templates(deadline))

    def at_least(self, ref: PolicyRef, stamp: str, generation: int, timeout: float) -> Policy | None:
        """The policy, no older than the webhook configuration that the API server called. Raises ApiError."""
        stored = self.stored(ref)
        if stored is None or stored.policy.stamp != stamp or stored.policy.generation < generation:
            return self.live(ref, timeout)
        return stored.in_force

    def marked_gate(self, namespace: str, marks: Collection[str], timeout: float) -> Policy | None:
        """The namespace's Gate among those of a shared webhook, no older than its mark. Raises ApiError."""
        marked = {gate: (stamp, int(generation)) for gate, stamp, generation in (mark.split("-") for mark in marks)}
        for stored in self._gates.get(namespace, {}).values():
            gate = stored.policy
            if found := marked.get(_short(str(gate.ref))):
                is_current = _short(gate.stamp) == found[0] and gate.generation >= found[1]
                return gate if is_current else self.live(gate.ref, timeout)
        deadline = Deadline.after(timeout)
        for ref in map(PolicyRef.of, self._client.list(GATES, namespace, timeout=timeout)):
            if _short(str(ref)) in marked:
                return self.live(ref, deadline.seconds_left)
        return None
