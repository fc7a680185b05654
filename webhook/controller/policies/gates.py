"""What only a Gate needs before it is registered: room, and its account's rights."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.controller.policies.gate_configurations import GateConfigurations
from webhook.controller.policies.kinds import DiscoveredKind
from webhook.controller.policies.pacing import spread
from webhook.controller.policies.readiness import Readiness
from webhook.kube.access import account_info, may
from webhook.kube.account import READ_VERBS, account_may_not
from webhook.kube.client import Client
from webhook.kube.resources import Resource
from webhook.meta.clock import Deadline
from webhook.meta.objects import GroupKind
from webhook.policy.compiled import Policy
from webhook.policy.teams import MAX_GATES

TEAMS_DISABLED = Readiness(names.TEAMS_DISABLED, names.TEAMS_ARE_OFF)
TOO_MANY = Readiness(
    names.TOO_MANY_GATES, f"{MAX_GATES} other Gates are in force in this namespace, which is the limit"
)

# RBAC has no watch that tells what an account may do.
_ASK_EVERY, _ASK_WHILE_REFUSED = 20.0, 2.0


@dataclass(slots=True)
class _Known:
    policy: Policy
    may_get: dict[Resource, bool] = field(default_factory=dict)
    expiry: Deadline = field(default_factory=lambda: Deadline.after(0))


class GateLimits:
    """All the Gates of one namespace must be reconciled by one thread, or two could take the last place."""

    def __init__(self, client: Client, configurations: GateConfigurations) -> None:
        self._client = client
        self._configurations = configurations
        self._known: dict[PolicyRef, _Known] = {}

    def has_room(self, ref: PolicyRef) -> bool:
        """The webhook refuses one too many, but cannot see two that are written at once. Those in force stay so."""
        registered = self._configurations.registered_in(ref.namespace)
        return ref in registered or len(registered) < MAX_GATES

    def allowed(
        self, policy: Policy, kinds: Mapping[GroupKind, DiscoveredKind], registered: Mapping[GroupKind, str]
    ) -> tuple[dict[GroupKind, DiscoveredKind], Readiness | None]:
        """The kinds to register, and what keeps it from being Ready. Raises ApiError.

        A kind whose right is taken away stays registered, and the webhook then refuses it unseen. Otherwise deleting
        a RoleBinding by mistake would open the gate.
        """
        known, home = self._known.get(policy.ref), policy.ref.namespace
        if known is None or known.policy is not policy:
            known = self._known[policy.ref] = _Known(policy)
        if expired := known.expiry.passed:
            known.may_get.clear()
        allowed, unfit, missing = {}, [], {}
        for kind, found in kinds.items():
            resource = Resource(kind[0], found.version, found.plural, kind[1])
            if problem := _why_unfit(policy, resource, found):
                unfit.append(problem)
                continue
            if resource not in known.may_get:
                account = account_info(home, names.GATE_ACCOUNT)
                known.may_get[resource] = may(self._client, account, "get", resource=resource, namespace=home)
            if known.may_get[resource] or registered.get(kind) == found.plural:
                allowed[kind] = found
            if not known.may_get[resource]:
                missing[kind] = account_may_not(resource, home, READ_VERBS)
        if expired:
            known.expiry = Deadline.after(self._interval(refused=bool(missing)))
        if missing:
            kind = min(missing)
            effect = f"Its gate on {kind[1]} is shut" if kind in allowed else f"It does not gate {kind[1]}"
            fault = "; ".join(missing.values())
            return allowed, Readiness(names.MISSING_PERMISSION, f"{effect}: {missing[kind]}", fault=fault)
        return allowed, Readiness(names.KIND_NOT_ALLOWED, unfit[0]) if unfit else None

    def next_look(self, ref: PolicyRef) -> float:
        """The seconds until its rights, or its place, should be looked at again."""
        known = self._known.get(ref)
        return max(known.expiry.seconds_left if known else 0, _ASK_WHILE_REFUSED)

    def forget(self, ref: PolicyRef) -> None:
        self._known.pop(ref, None)

    def _interval(self, *, refused: bool) -> float:
        known = list(self._known.copy().values())
        if refused:
            return spread(_ASK_WHILE_REFUSED, sum(False in each.may_get.copy().values() for each in known))
        return spread(_ASK_EVERY, len(known))


def _why_unfit(policy: Policy, resource: Resource, found: DiscoveredKind) -> str | None:
    """The author's rights were judged by the plural that the Gate names, if the kind was not served then."""
    named = {entry.resource for entry in policy.scope.resources if (entry.group, entry.kind) == resource.group_kind}
    if found.cluster_scoped:
        return f"{resource.kind} is cluster-scoped, and a Gate matches only namespaced kinds"
    if wrong := named - {None, resource.plural}:
        return f"the plural of {resource.kind} is {resource.plural}, not {wrong.pop()}"
    return None
