"""The resources and operations that the API server must send to a policy."""

from collections import defaultdict
from collections.abc import Mapping

from webhook.admission import routes
from webhook.api.run import Phase
from webhook.controller.policies.kinds import DiscoveredKind
from webhook.controller.policies.webhooks import new_rule
from webhook.kube.resources import NAMESPACES
from webhook.meta.objects import CRD, NAMESPACE, GroupKind, Json
from webhook.policy.compiled import Policy
from webhook.policy.versions import is_permanent

Kinds = Mapping[GroupKind, DiscoveredKind]


def for_objects(policy: Policy, kinds: Kinds) -> list[Json]:
    """Each rule names one version, and `matchPolicy: Equivalent` makes the API server convert the others to it."""
    operations, rules = _operations(policy), []
    for (group, _), served in sorted(kinds.items()):
        if operations and served.version:
            rules.append(new_rule(group, [served.plural], operations, version=served.version))
        if _guards_labels(policy):  # some kinds let labels be changed through a subresource
            rules.append(new_rule(group, _subresources(group, served.plural), ["UPDATE"]))
    return rules


def for_other_versions(policy: Policy, kinds: Kinds) -> dict[str, list[Json]]:
    """By the version that `for_objects` names. Once it is removed its rule matches nothing, and these shut the gate."""
    operations = _operations(policy)
    rules: dict[str, list[Json]] = defaultdict(list)
    for (group, _), served in sorted(kinds.items()):
        if operations and not is_permanent(group, served.version):
            rules[served.version or routes.NO_VERSION].append(new_rule(group, [served.plural], operations))
    return rules


def for_namespaces(policy: Policy) -> list[Json]:
    """A GatePolicy's. Deleting a Namespace takes matched objects with it, and relabelling one can unmatch them."""
    operations = _chosen(UPDATE=policy.sticky and bool(policy.scope.namespace_selector), DELETE=guards_contents(policy))
    resources = [NAMESPACES.plural, *_subresources(NAMESPACES.group, NAMESPACES.plural)]
    return [new_rule(NAMESPACES.group, resources, operations)] if operations else []


def cascades(policy: Policy) -> bool:
    return policy.cascades(Phase.PRE_DELETE) or policy.cascades(Phase.POST_DELETE)


def guards_contents(policy: Policy) -> bool:
    return cascades(policy) and bool(policy.scope.kinds - {NAMESPACE, CRD})


def _operations(policy: Policy) -> list[str]:
    deploys, deletes = Phase.PRE_DEPLOY in policy.phases, any(phase.deletes for phase in policy.phases)
    return _chosen(CREATE=deploys, UPDATE=deploys or _guards_labels(policy), DELETE=deletes)


def _guards_labels(policy: Policy) -> bool:
    return policy.sticky and bool(policy.scope.object_selector)


def _chosen(**operations: bool) -> list[str]:
    return [operation for operation, chosen in operations.items() if chosen]


def _subresources(group: str, plural: str) -> list[str]:
    return [f"{plural}/status", *(["namespaces/finalize"] if (group, plural) == ("", NAMESPACES.plural) else ())]
