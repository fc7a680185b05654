"""What the commands can tell of stored policies with the user's own rights."""

from functools import partial

from webhook.api.policy import Override, PolicyMatch, WaiverLimits
from webhook.api.reference import PolicyRef
from webhook.checks.location import Location
from webhook.cli.session import Session
from webhook.cli.targets import NamedObject
from webhook.kube.resources import GATES, POLICIES, TEMPLATES
from webhook.meta.objects import Json, dig
from webhook.policy.compiled import Policy
from webhook.policy.scope import Scope


def list_policies(session: Session, namespace: str | None = None) -> list[Json]:
    """The GatePolicies, unless the user reads only results, and the Gates of a namespace, or of all for None."""
    return ([] if session.reads_results else session.client.list(POLICIES)) + list_gates(session, namespace)


def list_gates(session: Session, namespace: str | None = None) -> list[Json]:
    """Empty if the user may not list them, so that a role without that right still works."""
    if namespace == "" or not session.may_list(GATES, namespace or ""):
        return []
    return session.client.list(GATES, namespace or "")


def compile_policy(session: Session, policy: Json) -> Policy:
    return Policy(policy, session.system_namespace, find_template=partial(session.client.get, TEMPLATES, ""))


def name_in_commands(policy: Json) -> str:
    return str(PolicyRef.of(policy))


def scope_of(policy: Json, system_namespace: str) -> Scope:
    """Compiles nothing but the match, which is quick, and works for a policy whose checks are broken."""
    match = PolicyMatch.model_validate(dig(policy, "spec", "match"))
    return Scope(match, system_namespace, Location(), PolicyRef.of(policy).namespace)


def overrides_of(policy: Json) -> list[Override]:
    return [Override.model_validate(override) for override in dig(policy, "spec", "overrides", default=())]


def waiver_limits_of(policy: Json) -> WaiverLimits:
    return WaiverLimits.model_validate(dig(policy, "spec", "waivers", default={}))


def may_gate(scope: Scope, named: NamedObject) -> bool:
    in_namespace = not named.namespace or scope.may_gate_in(named.namespace)
    return in_namespace and scope.may_gate(named.resource.group_kind, named.name)
