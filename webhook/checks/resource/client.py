"""Every call that touches a created object. Reads are live, because a cache may not have a new object yet."""

from collections.abc import Iterator
from contextlib import contextmanager

from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.api.resource import ResourceRecord
from webhook.checks.creating import MissingRightError
from webhook.kube.access import rule_text
from webhook.kube.account import account_may, account_may_not
from webhook.kube.client import Client
from webhook.kube.discovery import Discovery
from webhook.kube.errors import ApiError, ReadError
from webhook.kube.identity import identity_of
from webhook.kube.reader import TO_REMOTE_USER, Connection, require_ready
from webhook.kube.resources import Resource
from webhook.kube.selection import Selection, require_home
from webhook.meta.objects import Json, uid_of


class ResourceClients:
    def __init__(self, cluster: Connection, *, is_remote: bool = False) -> None:
        self._cluster = cluster
        self.is_remote = is_remote

    def of(self, policy: PolicyRef) -> "Resources":
        client = self._cluster.client.impersonating(identity_of(policy))
        return Resources(client, self._cluster.discovery, policy, is_remote=self.is_remote)


class Resources:
    """For one policy. Any method may raise ApiError or MissingRightError."""

    def __init__(self, client: Client, discovery: Discovery, policy: PolicyRef, *, is_remote: bool) -> None:
        self._is_remote = is_remote
        self._client = client
        self._discovery = discovery
        self._policy = policy

    def find(self, selection: Selection) -> Resource:
        """Raises ReadError if the cluster has no such kind, or if it is out of a Gate's reach."""
        resource = self._discovery.find(selection.group, selection.kind, selection.version)
        if self._policy.namespace and not resource.namespaced:
            raise ReadError(f"a Gate stays in its own namespace, and {resource.kind} is cluster-scoped")
        require_home(self._policy, selection.namespace)
        return resource

    def require_rights(self, resource: Resource, namespace: str, *, keep: bool) -> None:
        """Refuses an object that could not be followed or removed. Watching is optional, since it can be polled."""
        with self._needing(resource, namespace, keep=keep):
            verbs = (verb for verb in _verbs(keep=keep) if verb not in ("list", "watch"))
            allowed = all(account_may(self._client, verb, resource, namespace) for verb in verbs)
        if not allowed:
            raise self._missing_right(resource, namespace, keep=keep)

    def create(self, record: ResourceRecord, obj: Json) -> str:
        if self._is_remote:  # the garbage collector there would delete it for an owner that it cannot find
            obj = obj | {"metadata": obj["metadata"] | {"ownerReferences": []}}
        with self._touching(record) as resource:
            return uid_of(self._client.create(resource, obj, strict=True))

    def get(self, record: ResourceRecord) -> Json | None:
        try:
            with self._touching(record) as resource:
                return self._client.get(resource, record.namespace, record.name)
        except ApiError as error:
            if error.not_found:  # its CRD has gone
                return None
            raise

    def delete(self, record: ResourceRecord) -> None:
        with self._touching(record) as resource:
            self._client.delete(resource, record.namespace, record.name, {"uid": record.uid})

    @contextmanager
    def _touching(self, record: ResourceRecord) -> Iterator[Resource]:
        resource = Resource(record.group, record.version, record.plural, record.kind, bool(record.namespace))
        with self._needing(resource, record.namespace, keep=record.keep):
            yield resource

    @contextmanager
    def _needing(self, resource: Resource, namespace: str, *, keep: bool) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.not_permitted:
                raise self._missing_right(resource, namespace, keep=keep, error=error) from None
            raise

    def _missing_right(
        self, resource: Resource, namespace: str, *, keep: bool, error: ApiError | None = None
    ) -> MissingRightError:
        verbs = _verbs(keep=keep)
        if self._policy.namespace:
            return MissingRightError(account_may_not(resource, namespace, verbs, error))
        if self._is_remote:
            require_ready(self._client)
        how = f'in a ClusterRole labelled {names.AGGREGATE_TO_RESOURCE_CHECKS_LABEL}: "true"'
        return MissingRightError(
            f"Holdfast may not create and follow {resource}{namespace and f' in namespace {namespace}'}. "
            f"Grant the rule {rule_text(resource, verbs)} {TO_REMOTE_USER if self._is_remote else how}"
        )


def _verbs(*, keep: bool) -> list[str]:
    return ["create", "get", "list", "watch", *([] if keep else ["delete"])]
