"""Live reads for checks, from this cluster or from one whose kubeconfig is in a Secret."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus

from webhook.api.clusters import ClusterAccess
from webhook.api.names import AGGREGATE_TO_CHECKS_LABEL
from webhook.kube.access import rule_text
from webhook.kube.account import READ_VERBS, account_may, account_may_not
from webhook.kube.cache import ClosingCache
from webhook.kube.client import TIMEOUT, Client
from webhook.kube.clusters import INVENTORIES, RemoteCluster, kubeconfig_in, why_no_kubeconfig
from webhook.kube.config import connect_remote
from webhook.kube.discovery import Discovery
from webhook.kube.errors import ApiError, Busy, CredentialsError, KindNotServed, KubeconfigError, ReadError, Unreachable
from webhook.kube.identity import Impersonation
from webhook.kube.listing import ObjectList
from webhook.kube.resources import CRDS, SECRETS, Resource
from webhook.kube.secrets import decode
from webhook.kube.selection import Selection, refuse_cluster_scoped
from webhook.meta.clock import Deadline
from webhook.meta.labels import format_selector, selects
from webhook.meta.objects import Json, kind_defined_by, labels_of, may_be_custom

MAX_OBJECTS = 20_000
REMOTE_TIMEOUT = 5.0
TO_REMOTE_USER = "to the user in that cluster's kubeconfig"
_MAX_CONNECTIONS = 1024


class Connection:
    """One cluster, as one identity sees it."""

    def __init__(self, client: Client, discovery: Discovery | None = None) -> None:
        self.client = client
        self.discovery = discovery or Discovery(client)

    def close(self) -> None:
        self.client.close()


class LiveReader:
    """`as_holdfast` is false where the client is a person's. They read as themselves, for a Gate too."""

    def __init__(self, client: Client, *, as_holdfast: bool = True) -> None:
        self._as_holdfast = as_holdfast
        self.local = Connection(client)
        self._others: ClosingCache[Connection] = ClosingCache(_MAX_CONNECTIONS)

    def select(self, selection: Selection, timeout: float) -> Sequence[Json]:
        return self._select(selection, timeout, sample=False)

    def probe(self, selection: Selection) -> None:
        """Raises what `select` would, at the cost of one object."""
        self._select(selection, TIMEOUT, sample=True)

    def require(self, verb: str, selection: Selection, timeout: float = TIMEOUT) -> None:
        """Raises ReadError, with the rule to grant, unless the Gate's account may do this to the selection's kind."""
        connection, deadline = self._connection_for(selection, timeout)
        resource = None
        try:
            resource = connection.discovery.find(selection.group, selection.kind, timeout=deadline.seconds_left)
            if not resource.namespaced:
                refuse_cluster_scoped(selection)
            if not account_may(connection.client, verb, resource, selection.namespace, timeout=deadline.seconds_left):
                raise ReadError(account_may_not(resource, selection.namespace, READ_VERBS))
        except ApiError as error:
            raise self._explain(error, resource, selection, READ_VERBS) from None

    def definition(self, selection: Selection, timeout: float) -> Json | None:
        if not may_be_custom(selection.group):
            return None
        connection, deadline = self._connection_for(selection, timeout)
        try:
            with suppress(KindNotServed):
                resource = connection.discovery.find(selection.group, selection.kind, timeout=deadline.seconds_left)
                return connection.client.get(CRDS, "", str(resource), deadline.seconds_left)
            # Only its plural would give the CRD's name, so all are read. They are large, hence the small pages.
            pages = connection.client.pages(CRDS, query={"limit": 20}, timeout=deadline.seconds_left)
            crds = (crd for page in pages for crd in page["items"])
            return next((crd for crd in crds if kind_defined_by(crd) == (selection.group, selection.kind)), None)
        except ApiError as error:
            raise self._explain(error, CRDS, selection, ["get", "list"]) from None

    def connection(
        self, cluster: RemoteCluster | None, timeout: float = TIMEOUT, *, identity: Impersonation | None = None
    ) -> Connection:
        """Another cluster's Secret is read each time, as `identity`, so a new kubeconfig takes effect at once."""
        if cluster is None:
            if identity is None or not self._as_holdfast:
                return self.local
            return Connection(self.local.client.impersonating(identity), self.local.discovery)
        deadline = Deadline.after(timeout)
        access = self._current_access(cluster, timeout)
        if cluster.listed and access.source == "Secret":
            data: Mapping[str, bytes] = decode(cluster.listed)
        else:
            data = self.secret(access.namespace, access.secret, deadline.seconds_left, identity=identity)
        try:
            kubeconfig = kubeconfig_in(data, access)
            source = access.namespace, access.secret, access.key, identity
            return self._others.get(source, lambda: Connection(connect_remote(kubeconfig)), kubeconfig)
        except KubeconfigError as error:
            raise ReadError(f"Secret {access.namespace}/{access.secret}: {error}") from None

    def reach(self, cluster: RemoteCluster) -> Connection:
        """Raises ReadError unless the cluster answers, and takes the credentials."""
        connection = self.connection(cluster)
        try:
            connection.client.request("GET", "/api", timeout=REMOTE_TIMEOUT)
        except ApiError as error:
            raise explain_remote(error) from None
        return connection

    def _current_access(self, cluster: RemoteCluster, timeout: float) -> ClusterAccess:
        """Sveltos moves the kubeconfig to another key when it renews a token."""
        if cluster.access.source != "Sveltos":
            return cluster.access
        selection = Selection(*INVENTORIES["Sveltos"], namespace=cluster.access.namespace, name=cluster.name)
        if (obj := cluster.listed or next(iter(self.select(selection, timeout)), None)) is None:
            return cluster.access  # it has been deleted, but there may be a Job to remove
        if reason := why_no_kubeconfig(obj):
            raise ReadError(reason)
        return RemoteCluster.of(obj, "Sveltos").access

    def secret(
        self, namespace: str, name: str, timeout: float = TIMEOUT, *, identity: Impersonation | None = None
    ) -> Mapping[str, bytes]:
        try:
            secret = self.connection(None, identity=identity).client.get(SECRETS, namespace, name, timeout)
        except ApiError as error:
            selection = Selection(*SECRETS.group_kind, namespace=namespace, identity=identity)
            raise self._explain(error, SECRETS, selection, ["get"]) from None
        if secret is None:
            raise ReadError(f"Secret {namespace}/{name} does not exist")
        return decode(secret)

    def _explain(
        self, error: ApiError, resource: Resource | None, selection: Selection, verbs: Sequence[str]
    ) -> ReadError:
        if error.forbidden and resource and selection.cluster is None and not self._as_holdfast:
            what = _where(resource, selection.namespace)
            return ReadError(f"you may not read {what}. Ask an admin for the right to {' and '.join(verbs[:2])} them")
        return explain(error, resource, selection, verbs)

    def _connection_for(self, selection: Selection, timeout: float) -> tuple[Connection, Deadline]:
        deadline = Deadline.after(timeout)
        connection = self.connection(selection.cluster, timeout, identity=selection.identity)
        if selection.cluster:
            deadline = Deadline.after(min(deadline.seconds_left, REMOTE_TIMEOUT))
        return connection, deadline

    def _select(self, selection: Selection, timeout: float, *, sample: bool) -> Sequence[Json]:
        connection, deadline = self._connection_for(selection, timeout)
        discovery, resource, rediscovered = connection.discovery, None, False
        while True:
            try:
                resource = discovery.find(selection.group, selection.kind, selection.version, deadline.seconds_left)
                if not resource.namespaced:
                    refuse_cluster_scoped(selection)
                return _read(connection.client, resource, selection, deadline=deadline, sample=sample)
            except ApiError as error:
                if rediscovered or not (resource and error.not_found):
                    raise self._explain(error, resource, selection, READ_VERBS) from None
                discovery.forget(resource)  # its CRD has gone, or its version has
                rediscovered = True


def _read(
    client: Client, resource: Resource, selection: Selection, *, deadline: Deadline, sample: bool
) -> Sequence[Json]:
    namespace, left = selection.namespace, deadline.seconds_left
    if selection.name and (namespace or not resource.namespaced):
        obj = client.get(resource, namespace, selection.name, left)
        return [obj] if obj and selects(selection.labels, labels_of(obj)) else []
    if sample:
        return list(next(client.pages(resource, namespace, {"limit": 1}, left))["items"])
    objects = ObjectList(resource)
    for content, page in client.pages_as_sent(resource, namespace, selector_query(selection), left):
        objects.add(content, page["items"])
        if len(objects) > MAX_OBJECTS:
            raise ReadError(f"more than {MAX_OBJECTS:,} {resource} are selected; narrow the selection")
    return objects


def missing_permission(resource: Resource, namespace: str, verbs: Sequence[str], *, local: bool) -> str:
    if not local:
        how = TO_REMOTE_USER
    elif resource == SECRETS and namespace:
        how = "in a Role there, bound to Holdfast's two ServiceAccounts"
    else:
        how = f'in a ClusterRole labelled {AGGREGATE_TO_CHECKS_LABEL}: "true"'
    return f"Holdfast may not read {_where(resource, namespace)}. Grant the rule {rule_text(resource, verbs)} {how}"


def _where(resource: Resource, namespace: str) -> str:
    return f"{resource} in namespace {namespace}" if namespace and resource.namespaced else str(resource)


def explain(error: ApiError, resource: Resource | None, selection: Selection, verbs: Sequence[str]) -> ReadError:
    namespace, local = selection.namespace, selection.cluster is None
    if error.forbidden and resource and local and selection.identity:
        return ReadError(account_may_not(resource, namespace, verbs, error))
    if error.forbidden and resource:
        return ReadError(missing_permission(resource, namespace, verbs, local=local))
    return _as_read_error(error, local=local)


def require_ready(client: Client) -> None:
    """Raises ApiError if another cluster is down or starting. Until it has loaded its roles, it refuses everything."""
    try:
        client.text("/readyz", {}, REMOTE_TIMEOUT)
    except ApiError as error:
        if error.transient:
            raise ApiError(HTTPStatus.SERVICE_UNAVAILABLE, f"{client.host} is not ready") from None


def explain_remote(error: ApiError) -> ReadError:
    """For any request to another cluster."""
    return _as_read_error(error, local=False)


def _as_read_error(error: ApiError, *, local: bool) -> ReadError:
    if error.unauthorized and not isinstance(error, CredentialsError):
        advice = "" if local else "; renew them in its Secret"
        return ReadError(f"the cluster refused the credentials (HTTP 401){advice}")
    if error.throttled or (local and error.outage):
        return Busy(str(error))
    return (Unreachable if error.outage else ReadError)(str(error))


def selector_query(selection: Selection) -> dict[str, object]:
    name = selection.name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
    return {"labelSelector": format_selector(selection.labels), "fieldSelector": name and f"metadata.name={name}"}
