"""What a Gate adds to a shared webhook configuration, and the configuration that such entries add up to.

The API server tries every webhook on every write, so a webhook for each Gate would slow the whole cluster.
https://github.com/kubernetes/apiserver/blob/release-1.34/pkg/admission/plugin/webhook/generic/webhook.go

Gates with the same rules share their webhooks instead, at most one Gate for each namespace. Each has a match condition
of its own, which is true in every other namespace, so it gets just the requests that a webhook of its own would.
"""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError

from webhook.admission import match_conditions, routes
from webhook.api import names
from webhook.api.base import Frozen
from webhook.api.reference import PolicyRef
from webhook.controller.policies import rules
from webhook.controller.policies.configuration import GATE_KEY_PREFIX, GATE_SUFFIX, format_plurals, policies_in
from webhook.controller.policies.webhooks import ClientConfig, new_configuration, new_rule, new_webhook
from webhook.kube.resources import NAMESPACES, RESULTS
from webhook.meta.digest import digest
from webhook.meta.labels import Requirement, equal
from webhook.meta.objects import Json, dig, name_of
from webhook.policy.compiled import Policy
from webhook.policy.identities import own_namespaces
from webhook.policy.store import gate_mark

SHARED_LABEL = f"{names.GROUP}/gates"
# A change makes the API server compile all of a configuration's conditions again, and the next request waits for that.
MAX_ENTRIES = 10
# The entries are kept in annotations, of which an object has 256 KiB.
_MAX_SHARED_BYTES = 20_000


class EntryWebhook(Frozen):
    other_than: str = ""
    """Set for the webhook that takes requests in any version but this one."""
    rules: list[Json]
    condition: str


class Entry(Frozen):
    """The configuration keeps each entry whole, so that it can be written again without compiling its other Gates."""

    gate: PolicyRef
    mark: str
    plurals: str
    failure_policy: str
    webhooks: list[EntryWebhook]
    alone: bool = False
    """It is too large to share a configuration."""

    def configuration_name(self, number: int) -> str:
        """The name of a configuration that it can join. It is the same for all entries that can share one."""
        shared = [(webhook.other_than, webhook.rules) for webhook in self.webhooks]
        key = digest(self.failure_policy, shared, self.alone and str(self.gate))
        return f"{key[:12]}-{number}.shared{GATE_SUFFIX}"

    def to_annotation(self) -> str:
        """One that is alone is kept without its conditions, because no other Gate will write them."""
        webhooks = [webhook.replace(condition="") for webhook in self.webhooks] if self.alone else self.webhooks
        return self.replace(webhooks=webhooks).model_dump_json(by_alias=True)

    def fits(self, name: str) -> bool:
        return name.partition("-")[0] == self.configuration_name(0).partition("-")[0]


def entry_for(policy: Policy, kinds: rules.Kinds) -> tuple[Entry, str]:
    """The entry, and the label that reaches its canary. No earlier form of it answers to that label."""
    canary = new_rule(RESULTS.group, [RESULTS.plural], ["CREATE"])
    gated = _namespaced([*rules.for_objects(policy, kinds), canary])
    if kinds and rules.guards_contents(policy):
        gated.append(new_rule(NAMESPACES.group, [NAMESPACES.plural], ["DELETE"]))
    other_versions = rules.for_other_versions(policy, kinds)
    label = digest(policy.stamp, policy.generation, gated, other_versions)
    webhooks = [EntryWebhook(rules=gated, condition=match_conditions.for_gate(policy, canary=label))]
    for version, its_rules in other_versions.items():
        condition = match_conditions.for_gate_in_other_versions(policy, version)
        webhooks.append(EntryWebhook(other_than=version, rules=_namespaced(its_rules), condition=condition))
    entry = Entry(
        gate=policy.ref,
        mark=gate_mark(policy),
        plurals=format_plurals(kinds),
        failure_policy=policy.spec.failure_policy,
        webhooks=webhooks,
    )
    return entry.replace(alone=len(entry.to_annotation().encode()) > _MAX_SHARED_BYTES), label


def entries_in(configuration: Json | None) -> dict[PolicyRef, Entry]:
    """An entry that somebody has spoilt is left out, and its Gate then writes it again."""
    entries = {}
    for gate in policies_in(configuration):
        with suppress(ValidationError):
            text = dig(configuration, "metadata", "annotations", GATE_KEY_PREFIX + gate.namespace, default="")
            entry = Entry.model_validate_json(text)
            if entry.gate == gate and entry.fits(name_of(configuration or {})):
                entries[gate] = entry
    return entries


def for_entries(name: str, entries: Sequence[Entry], client: ClientConfig) -> Json:
    entries = sorted(entries, key=lambda entry: entry.gate.namespace)
    marks = "/".join(entry.mark for entry in entries)
    namespaces = (
        equal(names.NAMESPACE_NAME_LABEL, *(entry.gate.namespace for entry in entries)),
        Requirement(names.NAMESPACE_NAME_LABEL, "NotIn", own_namespaces(client.settings.system_namespace)),
    )
    webhooks = []
    for index, shared in enumerate(entries[0].webhooks):
        version = shared.other_than
        webhook = new_webhook(
            f"versions.{version}.{name}" if version else name,
            shared.rules,
            failure_policy=entries[0].failure_policy,
            namespaces=namespaces,
            conditions=[
                {"name": each.gate.namespace, "expression": each.webhooks[index].condition} for each in entries
            ],
        )
        route = routes.SHARED_OTHER_VERSION if version else routes.SHARED_GATE
        webhooks.append(webhook | {"clientConfig": client.for_route(route, version=version, marks=marks)})
    configuration = new_configuration(name, webhooks)
    metadata = configuration["metadata"]
    metadata["labels"][SHARED_LABEL] = "true"
    for entry in entries:
        metadata["labels"][GATE_KEY_PREFIX + entry.gate.namespace] = entry.gate.name
        metadata["annotations"][GATE_KEY_PREFIX + entry.gate.namespace] = entry.to_annotation()
    return configuration


def _namespaced(any_scope: list[Json]) -> list[Json]:
    """No namespaceSelector narrows a cluster-scoped kind, and a CRD can come back as one at any time."""
    return [rule | {"scope": "Namespaced"} for rule in any_scope]
