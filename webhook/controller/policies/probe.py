"""Tries the reads that a policy will need, with the controller's rights and, by an access review, the webhook's."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from webhook.api import names
from webhook.api.base import SecretRef
from webhook.api.check import MetricSource
from webhook.api.reference import PolicyRef
from webhook.checks.context import Metrics
from webhook.controller.settings import ControllerSettings
from webhook.kube.access import account_info, may
from webhook.kube.account import READ_VERBS
from webhook.kube.client import TIMEOUT
from webhook.kube.clusters import INVENTORIES
from webhook.kube.errors import KindNotServed, ReadError
from webhook.kube.identity import identity_of
from webhook.kube.reader import LiveReader, missing_permission
from webhook.kube.resources import SECRETS, Resource
from webhook.kube.selection import IN_CLUSTER, Selection, confined
from webhook.meta.objects import NAMESPACE, Json, labels_of
from webhook.policy.scope import Scope

_QUERY_TIMEOUT = 5.0


@dataclass(frozen=True, slots=True, kw_only=True)
class LiveProbe:
    """Implements `checks.check.Probe`. Its methods raise ApiError if an access review cannot be made."""

    settings: ControllerSettings
    reader: LiveReader
    metrics: Metrics
    policy: PolicyRef
    namespaces: tuple[str, ...]
    thorough: bool
    scope: Scope
    due: frozenset[str] | None = None
    """The only other clusters to try, or None for all."""
    cluster: str = IN_CLUSTER
    selected: set[str] = field(default_factory=set)

    def of_cluster(self, name: str, namespaces: tuple[str, ...]) -> "LiveProbe":
        return replace(self, cluster=name, namespaces=namespaces)

    def is_due(self, cluster: str) -> bool:
        return self.due is None or cluster in self.due

    def select(self, selection: Selection) -> Sequence[Json]:
        return self.reader.select(selection, TIMEOUT)

    def cluster_targets(self) -> list[Json]:
        found: list[Json] = []
        for kind in sorted(self.scope.kinds & {INVENTORIES["ClusterAPI"], INVENTORIES["Sveltos"]}):
            for namespace in self.scope.namespaces or ("",):
                with suppress(ReadError):  # that is reported of the objects that the policy matches
                    found += self.select(Selection(*kind, self.scope.version(kind), namespace))
        return [obj for obj in found if self.scope.covers(obj, self._labels_of_namespace)]

    def _labels_of_namespace(self, name: str) -> Mapping[str, str]:
        with suppress(ReadError):
            for namespace in self.select(Selection(*NAMESPACE, name=name)):
                return labels_of(namespace)
        return {}

    def note_selected(self, clusters: Iterable[str]) -> None:
        self.selected.update(clusters)

    def why_unreadable(self, selection: Selection, *, may_be_unserved: bool, watched: bool = False) -> str | None:
        try:
            selection = confined(selection, self.policy)
            self.reader.probe(selection)
            if not self.thorough:
                return None
            if self.policy.namespace:  # both programs read as the Gate's account
                if watched:
                    self.reader.require("watch", selection)
                return None
            if cluster := selection.cluster:
                return self._why_webhook_may_not("get", SECRETS, cluster.access.namespace, cluster.access.secret)
            resource = self.reader.local.discovery.find(selection.group, selection.kind, selection.version)
        except KindNotServed as error:
            return None if may_be_unserved else str(error)
        except ReadError as error:
            return str(error)
        namespace = selection.namespace if resource.namespaced else ""
        if selection.name and (namespace or not resource.namespaced):
            return self._why_webhook_may_not("get", resource, namespace, selection.name)
        fault = self._why_webhook_may_not("list", resource, namespace)
        return fault or (self._why_webhook_may_not("watch", resource, namespace) if watched else None)

    def why_unqueryable(self, source: MetricSource) -> str | None:
        try:
            self.metrics.query(source, "preflight", "vector(1)", _QUERY_TIMEOUT)
        except ReadError as error:
            return str(error)
        ref = source.secret_ref
        return self._why_webhook_may_not("get", SECRETS, ref.namespace, ref.name) if ref and self.thorough else None

    def why_no_secret(self, ref: SecretRef, key: str | None = None) -> str | None:
        try:
            data = self.reader.secret(ref.namespace, ref.name, identity=identity_of(self.policy))
        except ReadError as error:
            return str(error)
        if key and not data.get(key):
            return f"Secret {ref.namespace}/{ref.name} has no key {key}"
        return self._why_webhook_may_not("get", SECRETS, ref.namespace, ref.name) if self.thorough else None

    def _why_webhook_may_not(self, verb: str, resource: Resource, namespace: str, name: str = "") -> str | None:
        if self.settings.url or self.policy.namespace:  # its user is not known outside a cluster, nor used for a Gate
            return None
        webhook = account_info(self.settings.system_namespace, names.WEBHOOK)
        if may(self.reader.local.client, webhook, verb, resource=resource, namespace=namespace, name=name):
            return None
        verbs = ("get",) if resource == SECRETS and verb == "get" else READ_VERBS
        return f"the webhook: {missing_permission(resource, namespace, verbs, local=True)}"
