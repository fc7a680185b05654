"""A second cluster with a node of its own, the link to it, and stand-ins for the inventories that name it."""

import base64
import json
import os
import re
import secrets
import select
import socket
import socketserver
import ssl
import threading
from contextlib import closing, suppress

import pytest

from hack import network
from hack.cluster import Cluster
from tests.cluster.support.latch import Latch
from tests.cluster.support.manifests import definition, manifest
from tests.cluster.support.waiting import eventually
from webhook.kube.config import connect
from webhook.kube.errors import ApiError
from webhook.kube.resources import CRDS, JOBS, NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS, Resource

CAPI_CLUSTERS = Resource("cluster.x-k8s.io", "v1beta2", "clusters", "Cluster")
SVELTOS_CLUSTERS = Resource("lib.projectsveltos.io", "v1beta1", "sveltosclusters", "SveltosCluster")
ROLES = Resource("rbac.authorization.k8s.io", "v1", "roles", "Role")
BINDINGS = Resource("rbac.authorization.k8s.io", "v1", "rolebindings", "RoleBinding")
JOB_RULES = [
    {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create", "get", "delete"]},
    {"apiGroups": [""], "resources": ["pods", "events"], "verbs": ["list"]},
    {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]},
]
"""What the manual says to grant."""


class Link(socketserver.ThreadingTCPServer):
    """The only way from the first cluster's network into the second's: a port on the first one's loopback.

    It ends TLS with the API server's own certificate, so that a test can act on one request.
    """

    daemon_threads = True

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        self.state = "up"
        """Or `cut`, which closes connections, or `silent`, which swallows what is sent."""
        self.lost = 0
        """How many requests it has not passed on."""
        self._trap = None
        self._sandbox, self._port = server.sandbox, server.address.port
        pair = server.authority.pair("serving")
        self._serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._serving.load_cert_chain(pair.certificate, pair.key)
        self._trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._trusting.load_verify_locations(server.authority.own.certificate)
        self._trusting.maximum_version = ssl.TLSVersion.TLSv1_2  # 1.3's session tickets make a socket readable
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def cut_at(self, pattern, *, delivered):
        """Cuts the link at the next request that matches. If that is `delivered`, only its answer is lost."""
        self._trap = pattern, delivered
        self.state = "up"

    def finish_request(self, request, client_address):
        with suppress(OSError), self._serving.wrap_socket(request, server_side=True) as near:
            with self._sandbox.network():
                plain = socket.create_connection(("127.0.0.1", self._port))
            with plain, self._trusting.wrap_socket(plain, server_hostname="localhost") as far:
                self._relay(near, far)

    def _relay(self, near, far):
        sent = b""
        while True:
            source = select.select([near, far], [], [])[0][0]
            if not (data := source.recv(1 << 16)):
                return
            sent += data if source is near else b""
            if (trap := self._trap) and trap[1] == (source is far) and re.match(trap[0], sent):
                self._trap, self.state = None, "cut"
            if self.state == "up":
                sent = sent if source is near else b""
                (far if source is near else near).sendall(data)
                continue
            self.lost += 1
            if self.state == "cut":
                return


class Managed:
    """The second cluster as one test uses it: with a namespace named as the test's, and a link of its own."""

    def __init__(self, cluster, namespace, link, latch, api):
        self.cluster, self.namespace, self.link, self.latch, self.api = cluster, namespace, link, latch, api
        self._authority = base64.b64encode(cluster.apiserver.authority.own.certificate.read_bytes()).decode()

    def token(self, account="holdfast", rules=JOB_RULES):
        """Of a ServiceAccount that may do just this in the namespace."""
        self.api.apply(SERVICE_ACCOUNTS, manifest("v1", "ServiceAccount", self.namespace, account))
        self.grant(account, rules)
        path = SERVICE_ACCOUNTS.path(self.namespace, account, "token")
        return self.api.request("POST", path, {"spec": {}})["status"]["token"]

    def grant(self, account, rules):
        subjects = [{"kind": "ServiceAccount", "name": account, "namespace": self.namespace}]
        role = {"apiGroup": ROLES.group, "kind": "Role", "name": account}
        self.api.apply(ROLES, manifest(ROLES.api_version, "Role", self.namespace, account, rules=rules))
        binding = manifest(ROLES.api_version, "RoleBinding", self.namespace, account, roleRef=role, subjects=subjects)
        self.api.apply(BINDINGS, binding)

    def kubeconfig(self, user=None, link=None):
        cluster = {"server": (link or self.link).url, "certificate-authority-data": self._authority}
        return json.dumps(
            {
                "clusters": [{"name": "it", "cluster": cluster}],
                "users": [{"name": "it", "user": user or {"token": self.token()}}],
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
                "current-context": "it",
            }
        )

    def as_argo_cd_keeps_it(self):
        config = {"bearerToken": self.token(), "tlsClientConfig": {"caData": self._authority}}
        return {"name": "any name", "server": self.link.url, "config": json.dumps(config)}

    def jobs(self):
        return self.api.list(JOBS, self.namespace)

    def wait_until_empty(self):
        eventually(lambda: not (self.jobs() or self.api.list(PODS, self.namespace)), message="no Job and no Pod")


class Inventory:
    """Registers clusters in the test's namespace of the first cluster."""

    def __init__(self, api, namespace):
        self._api, self._namespace = api, namespace

    def secret(self, name, labels=None, /, **data):
        encoded = {key: base64.b64encode(text.encode()).decode() for key, text in data.items()}
        self._api.apply(SECRETS, manifest("v1", "Secret", self._namespace, name, labels=labels, data=encoded))

    def cluster_api(self, name, kubeconfig, labels=None):
        self.secret(f"{name}-kubeconfig", value=kubeconfig)
        self._apply(CAPI_CLUSTERS, name, labels, {})

    def sveltos(self, name, kubeconfig, key="kubeconfig"):
        self.secret(f"{name}-sveltos-kubeconfig", **{"stale": "not a kubeconfig", key: kubeconfig})
        self._apply(SVELTOS_CLUSTERS, name, None, {"kubeconfigKeyName": key})

    def _apply(self, resource, name, labels, spec):
        obj = manifest(resource.api_version, resource.kind, self._namespace, name, labels=labels, spec=spec)
        self._api.apply(resource, obj)


@pytest.fixture(scope="session")
def _managed_cluster(cluster):
    if name := os.environ.get("HOLDFAST_TEST_MANAGED_CLUSTER"):
        yield Cluster(name)
        return
    second = Cluster(f"managed-{os.getpid()}-{secrets.token_hex(2)}")
    with network.on_host():
        second.up()
    yield second
    second.down()


@pytest.fixture
def managed(_managed_cluster, namespace):
    cluster = _managed_cluster
    with cluster.sandbox.network():
        latch = Latch()
    with closing(latch), closing(Link(cluster.apiserver)) as link, closing(_Admin(cluster)) as api:
        api.create(NAMESPACES, {"metadata": {"name": namespace}})
        eventually(lambda: api.get(SERVICE_ACCOUNTS, namespace, "default"), interval=0.05)
        yield Managed(cluster, namespace, link, latch, api)
        api.delete(NAMESPACES, "", namespace)


class _Admin:
    """A client of the second cluster that calls from within that cluster's network, whatever the link does."""

    def __init__(self, cluster):
        self._sandbox, self._client = cluster.sandbox, connect(str(cluster.kubeconfig))

    def __getattr__(self, method):
        def call(*args, **kwargs):
            with self._sandbox.network():
                return getattr(self._client, method)(*args, **kwargs)

        return call


@pytest.fixture(scope="module")
def _inventory_kinds(cluster):
    resources = (CAPI_CLUSTERS, SVELTOS_CLUSTERS)
    with closing(connect(str(cluster.kubeconfig))) as api:

        def are_served():
            with suppress(ApiError):
                return [api.list(resource) for resource in resources]

        for resource in resources:
            api.apply(CRDS, definition(resource.group, resource.kind, [resource.version]))
        eventually(are_served)
        yield
        for resource in resources:
            api.delete(CRDS, "", str(resource))
        eventually(lambda: not any(api.get(CRDS, "", str(resource)) for resource in resources))


@pytest.fixture
def inventory(_inventory_kinds, holdfast, namespace):
    return Inventory(holdfast.api, namespace)
