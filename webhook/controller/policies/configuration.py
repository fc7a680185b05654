"""The ValidatingWebhookConfigurations that should exist: one for each policy, and one for policies themselves.

A Gate has one of its own too, because the API server compiles and connects anew only for a configuration that has
changed, so one team's edit costs no other. It tries all webhooks on every write, so a Gate has as few as it can.
https://github.com/kubernetes/apiserver/blob/release-1.34/pkg/admission/plugin/webhook/generic/webhook.go
"""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from webhook.admission import routes
from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.api.run import Phase
from webhook.controller.policies import match_conditions
from webhook.controller.policies.kinds import DiscoveredKind
from webhook.controller.settings import ControllerSettings
from webhook.kube.resources import APPROVALS, CRDS, GATES, NAMESPACES, POLICIES, RESULTS, RUNS, TEMPLATES, WAIVERS
from webhook.meta.digest import digest
from webhook.meta.labels import Selector, equal
from webhook.meta.objects import CRD, NAMESPACE, GroupKind, Json, dig, name_of, uid_of
from webhook.policy.compiled import Policy
from webhook.policy.versions import is_permanent, may_be_custom

WEBHOOK_CANARY = "webhook"
_POLICY_SUFFIX = f".policy.{names.GROUP}"
_GATE_SUFFIX = f".gate.{names.GROUP}"
_PLURALS = f"{names.GROUP}/plurals"
# Without it, AKS exempts every namespace with a `control-plane` or `kubernetes.azure.com/managedby` label.
# https://learn.microsoft.com/azure/aks/faq#can-admission-controller-webhooks-impact-kube-system-and-internal-aks-namespaces
AKS_OPT_OUT = "admissions.enforcer/disabled"
_MAX_TIMEOUT = 30
_QUICK_TIMEOUT = 5
_VALIDATION_TIMEOUT = 15


@dataclass(frozen=True, slots=True)
class ClientConfig:
    """How the API server reaches and trusts the webhook."""

    settings: ControllerSettings
    ca_bundle: bytes
    token: str

    def for_route(self, route: str, **values: object) -> Json:
        path = routes.path(route, token=self.token, **values)
        service = {"namespace": self.settings.system_namespace, "name": names.WEBHOOK, "port": 443, "path": path}
        where = {"url": self.settings.url + path} if self.settings.url else {"service": service}
        return where | {"caBundle": base64.b64encode(self.ca_bundle).decode()}


def configuration_name(policy: PolicyRef | str) -> str:
    ref = PolicyRef.parse(str(policy))
    return f"{ref.name}.{ref.namespace}{_GATE_SUFFIX}" if ref.namespace else f"{ref.name}{_POLICY_SUFFIX}"


def policy_of(configuration: str) -> PolicyRef | None:
    if configuration.endswith(_GATE_SUFFIX):
        name, _, namespace = configuration.removesuffix(_GATE_SUFFIX).rpartition(".")  # a namespace has no dot
        return PolicyRef(name, namespace) if name else None
    return PolicyRef(configuration.removesuffix(_POLICY_SUFFIX)) if configuration.endswith(_POLICY_SUFFIX) else None


def registered_plurals(configuration: Json | None) -> dict[GroupKind, str]:
    entries = (text.split("/") for text in dig(configuration, "metadata", "annotations", _PLURALS, default="").split())
    return {(parts[0], parts[1]): parts[2] for parts in entries if len(parts) == 3}


def for_policy(
    policy: Policy, kinds: Mapping[GroupKind, DiscoveredKind], client: ClientConfig, namespace: Json | None = None
) -> tuple[Json, str]:
    """The configuration, and the label that reaches its canary. No earlier form of it answers to that label.

    `namespace` is a Gate's Namespace.
    """
    name, home = configuration_name(policy.ref), policy.ref.namespace
    about = {"namespace": home, "policy": policy.name, "uid": policy.stamp, "generation": policy.generation}
    gate: Json = {"clientConfig": client.for_route(routes.NAMESPACED_GATE if home else routes.GATE, **about)}
    other_version = routes.NAMESPACED_OTHER_VERSION if home else routes.OTHER_VERSION
    gating = [_for_gate(policy, kinds)] if home else [*_objects(policy, kinds), *_parents(policy)]
    webhooks = [webhook | gate for webhook in gating]
    for version, webhook in _other_versions(policy, kinds):
        webhooks.append(webhook | {"clientConfig": client.for_route(other_version, **about, version=version)})
    if policy.spec.deletion_protection and Phase.PRE_DELETE in policy.phases and not home:
        # Here and not beside the webhook for policies, so that the CRD is free once no protected policy is left.
        rules = [_rule(CRDS.group, [CRDS.plural], ["DELETE"])]
        webhook = _webhook(f"protection.{name}", rules, conditions=match_conditions.for_policy_definition())
        webhooks.append(webhook | {"clientConfig": client.for_route(routes.DELETE_DEFINITION, policy=policy.name)})

    # Without the client's part, because a new token or certificate changes nothing that the canary proves.
    label = digest(policy.stamp, policy.generation, [webhook | {"clientConfig": None} for webhook in webhooks])
    if home:
        webhooks[0]["matchConditions"] += match_conditions.for_gate_canary(label)
    else:
        webhooks.append(_canary(name, label, client))
    configuration = _configuration(name, webhooks)
    metadata = configuration["metadata"]
    metadata["labels"] |= policy.ref.labels
    plurals = (f"{group}/{kind}/{served.plural}" for (group, kind), served in sorted(kinds.items()))
    metadata["annotations"][_PLURALS] = " ".join(plurals)
    metadata["ownerReferences"] = [_owner(policy, namespace)]
    return configuration, label


def for_validation(client: ClientConfig) -> Json:
    """A GatePolicy's write fails open, so that it can be mended and lifted while the webhook is down.

    A Gate's fails closed, also while teams are off, because nothing can judge its author later.
    """
    writes = [_rule(names.GROUP, [POLICIES.plural, TEMPLATES.plural], ["CREATE", "UPDATE"])]
    gate_writes = [_rule(names.GROUP, [GATES.plural], ["CREATE", "UPDATE"])]
    template_deletes = [_rule(names.GROUP, [TEMPLATES.plural], ["DELETE"])]
    approvals = [_rule(names.GROUP, [APPROVALS.plural], ["CREATE"])]
    guarding = [POLICIES.plural, GATES.plural] if client.settings.teams.enabled else [POLICIES.plural]
    deletes = [_rule(names.GROUP, guarding, ["DELETE"])]
    lifting = [_rule(names.GROUP, [WAIVERS.plural], ["CREATE", "UPDATE", "DELETE"]), *deletes]
    strict = {"sideEffects": "None", "timeoutSeconds": _VALIDATION_TIMEOUT}
    advisory = {"failurePolicy": "Ignore", "sideEffects": "None", "timeoutSeconds": _QUICK_TIMEOUT}
    on_write = {"clientConfig": client.for_route(routes.VALIDATE)}
    on_delete = {"clientConfig": client.for_route(routes.DELETE_POLICY)}
    protected, unprotected = (match_conditions.for_policy_deletes(protected=value) for value in (True, False))
    webhooks = [
        _webhook(names.VALIDATION, writes) | advisory | on_write,
        _canary(names.VALIDATION, WEBHOOK_CANARY, client),
        _webhook(f"protection.{names.GROUP}", deletes, conditions=protected) | on_delete,
        _webhook(f"unguarded.{names.GROUP}", deletes, conditions=unprotected) | advisory | on_delete,
        _webhook(f"gates.{names.GROUP}", gate_writes, conditions=match_conditions.for_gate_writes())
        | strict
        | on_write,
        _webhook(f"templates.{names.GROUP}", template_deletes) | strict | on_write,
        # It only says why one would not count, so people can approve while the webhook is down.
        _webhook(f"approvals.{names.GROUP}", approvals) | strict | {"failurePolicy": "Ignore"} | on_write,
        # It only notes who asks, for the record, and must never keep anyone from lifting a gate.
        _webhook(f"authors.{names.GROUP}", lifting, failure_policy="Ignore")
        | {"timeoutSeconds": _QUICK_TIMEOUT, "clientConfig": client.for_route(routes.AUTHOR)},
    ]
    return _configuration(names.VALIDATION, webhooks)


def _owner(policy: Policy, namespace: Json | None) -> Json:
    """Deleting it lifts the gate even when all of Holdfast is down. A Gate cannot own what is cluster-scoped."""
    if namespace:
        return {"apiVersion": "v1", "kind": NAMESPACES.kind, "name": name_of(namespace), "uid": uid_of(namespace)}
    return {"apiVersion": names.API_VERSION, "kind": POLICIES.kind, "name": policy.name, "uid": policy.uid}


def _for_gate(policy: Policy, kinds: Mapping[GroupKind, DiscoveredKind]) -> Json:
    """One webhook for its objects, its Namespace and its canary."""
    rules = _in_namespaces([*_object_rules(policy, kinds), _rule(RESULTS.group, [RESULTS.plural], ["CREATE"])])
    if kinds and _guards_contents(policy):
        rules.append(_rule(NAMESPACES.group, [NAMESPACES.plural], ["DELETE"]))
    return _webhook(
        configuration_name(policy.ref),
        rules,
        failure_policy=policy.spec.failure_policy,
        namespaces=policy.scope.namespace_names,
        conditions=match_conditions.for_gate(policy),
    )


def _objects(policy: Policy, kinds: Mapping[GroupKind, DiscoveredKind]) -> Iterator[Json]:
    if rules := list(_object_rules(policy, kinds)):
        yield _for_matched_objects(policy, configuration_name(policy.ref), rules, match_conditions.for_objects(policy))


def _object_rules(policy: Policy, kinds: Mapping[GroupKind, DiscoveredKind]) -> Iterator[Json]:
    """Each rule names one version, and `matchPolicy: Equivalent` makes the API server convert the others to it."""
    operations = _operations(policy)
    for (group, _), served in sorted(kinds.items()):
        if operations and served.version:
            yield _rule(group, [served.plural], operations, version=served.version)
        if _guards_labels(policy):  # some kinds let labels be changed through a subresource
            yield _rule(group, _subresources(group, served.plural), ["UPDATE"])


def _other_versions(policy: Policy, kinds: Mapping[GroupKind, DiscoveredKind]) -> Iterator[tuple[str, Json]]:
    """A rule for a version that has been removed matches nothing. These webhooks keep the gate shut when it is."""
    operations = _operations(policy)
    rules: dict[str, list[Json]] = defaultdict(list)
    for (group, _), served in sorted(kinds.items()):
        if operations and not is_permanent(group, served.version):
            rules[served.version or routes.NO_VERSION].append(_rule(group, [served.plural], operations))
    for version in rules:
        name = f"versions.{version}.{configuration_name(policy.ref)}"
        conditions = match_conditions.for_other_versions(policy, version)
        yield version, _for_matched_objects(policy, name, rules[version], conditions)


def _parents(policy: Policy) -> Iterator[Json]:
    """For Namespaces and CRDs, which take matched objects with them."""
    scope, name, on_failure = policy.scope, configuration_name(policy.ref), policy.spec.failure_policy
    if operations := _chosen(UPDATE=policy.sticky and bool(scope.namespace_selector), DELETE=_guards_contents(policy)):
        yield _webhook(
            f"namespaces.{name}",
            [_rule("", [NAMESPACES.plural, *_subresources("", NAMESPACES.plural)], operations)],
            failure_policy=on_failure,
            namespaces=scope.namespace_names,
            # As an objectSelector it sees the old labels too. As a namespaceSelector it would miss their removal.
            objects=scope.namespace_selector,
            conditions=match_conditions.for_namespaces(policy),
        )
    if _cascades(policy) and (custom := [kind for kind in sorted(scope.kinds) if may_be_custom(kind[0])]):
        yield _webhook(
            f"definitions.{name}",
            [_rule(CRDS.group, [CRDS.plural], ["DELETE"])],
            failure_policy=on_failure,
            conditions=match_conditions.for_definitions(policy, custom),
        )


def _for_matched_objects(policy: Policy, name: str, rules: list[Json], conditions: list[Json]) -> Json:
    return _webhook(
        name,
        _in_namespaces(rules) if policy.scope.home else rules,
        failure_policy=policy.spec.failure_policy,
        namespaces=(*policy.scope.namespace_names, *policy.scope.namespace_selector),
        objects=policy.scope.object_selector,
        conditions=conditions,
    )


def _in_namespaces(rules: list[Json]) -> list[Json]:
    """No namespaceSelector narrows a cluster-scoped kind, and a CRD can come back as one at any time."""
    return [rule | {"scope": "Namespaced"} for rule in rules]


def _cascades(policy: Policy) -> bool:
    return policy.cascades(Phase.PRE_DELETE) or policy.cascades(Phase.POST_DELETE)


def _guards_contents(policy: Policy) -> bool:
    return _cascades(policy) and bool(policy.scope.kinds - {NAMESPACE, CRD})


def _operations(policy: Policy) -> list[str]:
    deploys, deletes = Phase.PRE_DEPLOY in policy.phases, any(phase.deletes for phase in policy.phases)
    return _chosen(CREATE=deploys, UPDATE=deploys or _guards_labels(policy), DELETE=deletes)


def _guards_labels(policy: Policy) -> bool:
    return policy.sticky and bool(policy.scope.object_selector)


def _chosen(**operations: bool) -> list[str]:
    return [operation for operation, chosen in operations.items() if chosen]


def _subresources(group: str, plural: str) -> list[str]:
    return [f"{plural}/status", *(["namespaces/finalize"] if (group, plural) == ("", NAMESPACES.plural) else ())]


def _canary(configuration: str, label: str, client: ClientConfig) -> Json:
    rules = [_rule(names.GROUP, [RUNS.plural], ["CREATE"])]
    webhook = _webhook(f"canary.{configuration}", rules, objects=(equal(names.CANARY_LABEL, label),))
    return webhook | {"timeoutSeconds": _QUICK_TIMEOUT, "clientConfig": client.for_route(routes.CANARY)}


def _configuration(name: str, webhooks: list[Json]) -> Json:
    metadata = {"name": name, "labels": {names.MANAGED_BY_LABEL: names.MANAGER}, "annotations": {AKS_OPT_OUT: "true"}}
    return {"metadata": metadata, "webhooks": webhooks}


def _webhook(
    name: str,
    rules: list[Json],
    *,
    failure_policy: str = "Fail",
    namespaces: Selector = (),
    objects: Selector = (),
    conditions: list[Json] | None = None,
) -> Json:
    """With every default written out, so that it can be compared with what the API server stores."""
    return {
        "name": name,
        "rules": rules,
        "failurePolicy": failure_policy,
        "matchPolicy": "Equivalent",
        "namespaceSelector": _selector(namespaces),
        "objectSelector": _selector(objects),
        "sideEffects": "NoneOnDryRun",
        "timeoutSeconds": _MAX_TIMEOUT,
        "admissionReviewVersions": ["v1"],
    } | ({"matchConditions": conditions} if conditions else {})


def _rule(group: str, resources: list[str], operations: list[str], *, version: str = "*") -> Json:
    return {
        "operations": operations,
        "apiGroups": [group],
        "apiVersions": [version],
        "resources": resources,
        "scope": "*",
    }


def _selector(selector: Selector) -> Json:
    terms = [
        {"key": term.key, "operator": term.operator} | ({"values": list(term.values)} if term.values else {})
        for term in selector
    ]
    return {"matchExpressions": terms} if terms else {}
