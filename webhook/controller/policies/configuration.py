"""The ValidatingWebhookConfigurations that should exist: one for each GatePolicy, and one for policies themselves.

Gates share theirs, as `gate_entries.py` describes.
"""

from collections.abc import Iterator

from webhook.admission import match_conditions, routes
from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.api.run import Phase
from webhook.controller.policies import rules
from webhook.controller.policies.webhooks import ClientConfig, new_configuration, new_rule, new_webhook
from webhook.kube.resources import APPROVALS, CRDS, GATES, POLICIES, RUNS, TEMPLATES, WAIVERS
from webhook.meta.digest import digest
from webhook.meta.labels import equal
from webhook.meta.objects import GroupKind, Json, dig, labels_of, may_be_custom, name_of
from webhook.policy.compiled import Policy

WEBHOOK_CANARY = "webhook"
GATE_SUFFIX = f".gate.{names.GROUP}"
GATE_KEY_PREFIX = f"gate.{names.GROUP}/"
"""With a namespace, the key of a label that names that namespace's Gate, and of an annotation with its entry."""
_POLICY_SUFFIX = f".policy.{names.GROUP}"
_PLURALS = f"{names.GROUP}/plurals"
_QUICK_TIMEOUT = 5
_VALIDATION_TIMEOUT = 15


def configuration_name(policy: PolicyRef | str) -> str:
    """Of a configuration that is the policy's alone. Only an earlier release made those for Gates."""
    ref = PolicyRef.parse(str(policy))
    return f"{ref.name}.{ref.namespace}{GATE_SUFFIX}" if ref.namespace else f"{ref.name}{_POLICY_SUFFIX}"


def policies_in(configuration: Json | None) -> list[PolicyRef]:
    """The policies that it registers: the Gates in its labels, or else the policy in its name."""
    name, labels = name_of(configuration or {}), labels_of(configuration or {})
    if name.endswith(_POLICY_SUFFIX):
        return [PolicyRef(name.removesuffix(_POLICY_SUFFIX))]
    if not name.endswith(GATE_SUFFIX):
        return []
    if keys := [key for key in labels if key.startswith(GATE_KEY_PREFIX)]:
        return [PolicyRef(labels[key], key.removeprefix(GATE_KEY_PREFIX)) for key in keys]
    gate, _, namespace = name.removesuffix(GATE_SUFFIX).rpartition(".")  # a namespace has no dot
    return [PolicyRef(gate, namespace)] if gate else []


def format_plurals(kinds: rules.Kinds) -> str:
    return " ".join(f"{group}/{kind}/{served.plural}" for (group, kind), served in sorted(kinds.items()))


def parse_plurals(text: str) -> dict[GroupKind, str]:
    entries = (entry.split("/") for entry in text.split())
    return {(parts[0], parts[1]): parts[2] for parts in entries if len(parts) == 3}


def registered_plurals(configuration: Json | None) -> dict[GroupKind, str]:
    return parse_plurals(dig(configuration, "metadata", "annotations", _PLURALS, default=""))


def for_policy(policy: Policy, kinds: rules.Kinds, client: ClientConfig) -> tuple[Json, str]:
    """The configuration, and the label that reaches its canary. No earlier form of it answers to that label."""
    name = configuration_name(policy.ref)
    about = {"policy": policy.name, "uid": policy.stamp, "generation": policy.generation}
    gate = {"clientConfig": client.for_route(routes.GATE, **about)}
    webhooks = [webhook | gate for webhook in (*_objects(policy, kinds), *_parents(policy))]
    for version, its_rules in rules.for_other_versions(policy, kinds).items():
        conditions = match_conditions.for_other_versions(policy, version)
        webhook = _for_matched_objects(policy, f"versions.{version}.{name}", its_rules, conditions)
        webhooks.append(webhook | {"clientConfig": client.for_route(routes.OTHER_VERSION, **about, version=version)})
    if policy.spec.deletion_protection and Phase.PRE_DELETE in policy.phases:
        # Here and not beside the webhook for policies, so that the CRD is free once no protected policy is left.
        conditions = match_conditions.for_policy_definition()
        webhook = new_webhook(f"protection.{name}", _crd_deletes(), conditions=conditions)
        webhooks.append(webhook | {"clientConfig": client.for_route(routes.DELETE_DEFINITION, policy=policy.name)})

    # Without the client's part, because a new token or certificate changes nothing that the canary proves.
    label = digest(policy.stamp, policy.generation, [webhook | {"clientConfig": None} for webhook in webhooks])
    configuration = new_configuration(name, [*webhooks, _canary(name, label, client)])
    metadata = configuration["metadata"]
    metadata["labels"] |= policy.ref.labels
    metadata["annotations"][_PLURALS] = format_plurals(kinds)
    # So deleting the policy lifts its gate even when all of Holdfast is down.
    owner = {"apiVersion": names.API_VERSION, "kind": POLICIES.kind, "name": policy.name, "uid": policy.uid}
    metadata["ownerReferences"] = [owner]
    return configuration, label


def for_validation(client: ClientConfig) -> Json:
    """A GatePolicy's write fails open, so that it can be mended and lifted while the webhook is down.

    A Gate's fails closed, also while teams are off, because nothing can judge its author later.
    """
    writes = [new_rule(names.GROUP, [POLICIES.plural, TEMPLATES.plural], ["CREATE", "UPDATE"])]
    gate_writes = [new_rule(names.GROUP, [GATES.plural], ["CREATE", "UPDATE"])]
    template_deletes = [new_rule(names.GROUP, [TEMPLATES.plural], ["DELETE"])]
    approvals = [new_rule(names.GROUP, [APPROVALS.plural], ["CREATE"])]
    guarding = [POLICIES.plural, GATES.plural] if client.settings.teams.enabled else [POLICIES.plural]
    deletes = [new_rule(names.GROUP, guarding, ["DELETE"])]
    lifting = [new_rule(names.GROUP, [WAIVERS.plural], ["CREATE", "UPDATE", "DELETE"]), *deletes]
    strict = {"sideEffects": "None", "timeoutSeconds": _VALIDATION_TIMEOUT}
    advisory = {"failurePolicy": "Ignore", "sideEffects": "None", "timeoutSeconds": _QUICK_TIMEOUT}
    on_write = {"clientConfig": client.for_route(routes.VALIDATE)}
    on_delete = {"clientConfig": client.for_route(routes.DELETE_POLICY)}
    protected, unprotected = (match_conditions.for_policy_deletes(protected=value) for value in (True, False))
    webhooks = [
        new_webhook(names.VALIDATION, writes) | advisory | on_write,
        _canary(names.VALIDATION, WEBHOOK_CANARY, client),
        new_webhook(f"protection.{names.GROUP}", deletes, conditions=protected) | on_delete,
        new_webhook(f"unguarded.{names.GROUP}", deletes, conditions=unprotected) | advisory | on_delete,
        new_webhook(f"gates.{names.GROUP}", gate_writes, conditions=match_conditions.for_gate_writes())
        | strict
        | on_write,
        new_webhook(f"templates.{names.GROUP}", template_deletes) | strict | on_write,
        # It only says why one would not count, so people can approve while the webhook is down.
        new_webhook(f"approvals.{names.GROUP}", approvals) | strict | {"failurePolicy": "Ignore"} | on_write,
        # It only notes who asks, for the record, and must never keep anyone from lifting a gate.
        new_webhook(f"authors.{names.GROUP}", lifting, failure_policy="Ignore")
        | {"timeoutSeconds": _QUICK_TIMEOUT, "clientConfig": client.for_route(routes.AUTHOR)},
    ]
    return new_configuration(names.VALIDATION, webhooks)


def _objects(policy: Policy, kinds: rules.Kinds) -> Iterator[Json]:
    if found := rules.for_objects(policy, kinds):
        yield _for_matched_objects(policy, configuration_name(policy.ref), found, match_conditions.for_objects(policy))


def _parents(policy: Policy) -> Iterator[Json]:
    """For Namespaces and CRDs, which take matched objects with them."""
    scope, name, on_failure = policy.scope, configuration_name(policy.ref), policy.spec.failure_policy
    if found := rules.for_namespaces(policy):
        yield new_webhook(
            f"namespaces.{name}",
            found,
            failure_policy=on_failure,
            namespaces=scope.namespace_names,
            # As an objectSelector it sees the old labels too. As a namespaceSelector it would miss their removal.
            objects=scope.namespace_selector,
            conditions=match_conditions.for_namespaces(policy),
        )
    if rules.cascades(policy) and (custom := [kind for kind in sorted(scope.kinds) if may_be_custom(kind[0])]):
        yield new_webhook(
            f"definitions.{name}",
            _crd_deletes(),
            failure_policy=on_failure,
            conditions=match_conditions.for_definitions(policy, custom),
        )


def _for_matched_objects(policy: Policy, name: str, its_rules: list[Json], conditions: list[Json]) -> Json:
    return new_webhook(
        name,
        its_rules,
        failure_policy=policy.spec.failure_policy,
        namespaces=(*policy.scope.namespace_names, *policy.scope.namespace_selector),
        objects=policy.scope.object_selector,
        conditions=conditions,
    )


def _crd_deletes() -> list[Json]:
    return [new_rule(CRDS.group, [CRDS.plural], ["DELETE"])]


def _canary(configuration: str, label: str, client: ClientConfig) -> Json:
    creates = [new_rule(names.GROUP, [RUNS.plural], ["CREATE"])]
    webhook = new_webhook(f"canary.{configuration}", creates, objects=(equal(names.CANARY_LABEL, label),))
    return webhook | {"timeoutSeconds": _QUICK_TIMEOUT, "clientConfig": client.for_route(routes.CANARY)}
