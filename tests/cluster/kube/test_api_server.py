"""The client, discovery and the reader against what a real API server answers."""

import os
import socket
import ssl
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.cluster.support.waiting import eventually
from webhook.api.clusters import ClusterAccess
from webhook.kube import client as client_module
from webhook.kube.clusters import RemoteCluster
from webhook.kube.config import connect
from webhook.kube.discovery import REMEMBER_SECONDS, Discovery
from webhook.kube.errors import ApiError, Busy, KindNotServed, ReadError
from webhook.kube.identity import Impersonation
from webhook.kube.informer import ConsistentInformer, Informer
from webhook.kube.reader import LiveReader
from webhook.kube.resources import CONFIG_MAPS, CRDS, JOBS, NAMESPACES, SECRETS, WEBHOOK_CONFIGURATIONS
from webhook.kube.secrets import encode
from webhook.kube.selection import Selection
from webhook.meta.objects import name_of


@pytest.fixture
def api(cluster):
    with closing(connect(str(cluster.kubeconfig))) as client:
        yield client


def config_map(namespace, name, **fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}, **fields}


def refusal_of(action):
    try:
        action()
    except ApiError as error:
        return error
    return None


def kinds_of(error):
    kinds = ("not_permitted", "quota_exceeded", "namespace_terminating", "webhook_failed", "outage", "throttled")
    return [kind for kind in kinds if getattr(error, kind, False)]


def test_refusals_are_told_apart(api, cluster, kubectl, namespace):
    def create(client=api):
        return refusal_of(lambda: client.create(CONFIG_MAPS, config_map(namespace, "a"), dry_run=True))

    assert kinds_of(create(api.impersonating(Impersonation("nobody")))) == ["not_permitted"]
    with closing(connect(str(cluster.user_kubeconfig("nobody")), as_user="admin")) as pretender:
        assert create(pretender).impersonation_refused

    invalid = refusal_of(lambda: api.create(JOBS, {"metadata": {"namespace": namespace, "name": "a"}}))
    assert (invalid.reason, kinds_of(invalid)) == ("Invalid", [])
    assert "spec.template.spec.containers" in invalid.invalid_fields

    kubectl("create", "quota", "none", "--hard=configmaps=0", "-n", namespace)
    eventually(lambda: kinds_of(create()) == ["quota_exceeded"])

    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        webhook = {
            "name": "down.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{unheard.getsockname()[1]}"},
            "rules": [{"apiGroups": [""], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["configmaps"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        api.create(WEBHOOK_CONFIGURATIONS, {"metadata": {"name": namespace}, "webhooks": [webhook]})
        eventually(lambda: kinds_of(create()) == ["webhook_failed"])
        api.delete(WEBHOOK_CONFIGURATIONS, "", namespace)

    api.delete(NAMESPACES, "", namespace)
    eventually(lambda: kinds_of(create()) == ["namespace_terminating"], interval=0.02)


@contextmanager
def only_seat_taken(cluster, kubectl, user):
    """API Priority and Fairness answers this user with 429, for as long as one unfinished request holds its seat."""
    flow = {"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "metadata": {"name": user}}
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    everything = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}
    rule = {"subjects": [{"kind": "User", "user": {"name": user}}], "resourceRules": [everything]}
    level = flow | {"kind": "PriorityLevelConfiguration", "spec": {"type": "Limited", "limited": limited}}
    schema = flow | {"kind": "FlowSchema", "spec": {"priorityLevelConfiguration": {"name": user}, "rules": [rule]}}
    kubectl.apply([level, schema])
    kubectl("wait", "flowschema", user, "--for=condition=Dangling=False")
    server = cluster.apiserver
    pair, tls = server.authority.issue(user, user), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_verify_locations(server.authority.own.certificate)
    tls.load_cert_chain(pair.certificate, pair.key)
    head = "POST /api/v1/namespaces/default/configmaps HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
    with tls.wrap_socket(
        socket.create_connection(("127.0.0.1", server.address.port)), server_hostname="localhost"
    ) as s:
        s.sendall(f"{head}Expect: 100-continue\r\nContent-Length: 9\r\n\r\n".encode())
        assert s.recv(100).startswith(b"HTTP/1.1 100")
        yield
    kubectl("delete", "flowschema,prioritylevelconfiguration", user)


def test_a_429_is_retried_as_asked_until_the_deadline_and_is_then_busy(cluster, kubectl, namespace, monkeypatch):
    pauses, freed = [], threading.Event()
    monkeypatch.setattr(
        client_module, "time", SimpleNamespace(sleep=lambda pause: (pauses.append(pause), freed.wait()))
    )
    kubeconfig = cluster.user_kubeconfig(namespace, cluster_role="cluster-admin")
    with closing(connect(str(kubeconfig))) as client, ThreadPoolExecutor() as pool:
        reader, selection = LiveReader(client), Selection("", "ConfigMap", namespace=namespace, name="written")
        assert reader.select(selection, 60) == []
        try:
            with only_seat_taken(cluster, kubectl, namespace):
                with pytest.raises(Busy):
                    reader.select(selection, 1)
                with pytest.raises(Busy):
                    reader.secret(namespace, "any", 1)
                assert pauses == []
                write = pool.submit(client.create, CONFIG_MAPS, config_map(namespace, "written"), timeout=300)
                read = pool.submit(client.list, SECRETS, namespace, timeout=300)
                eventually(lambda: len(pauses) == 2)
        finally:
            freed.set()
        assert (name_of(write.result()), read.result()) == ("written", [])
        assert min(pauses) >= 1


def test_a_selection_of_several_pages_has_every_object_once(api, namespace, monkeypatch):
    monkeypatch.setattr(client_module, "_PAGE_SIZE", 2)
    for name in "abcde":
        api.create(SECRETS, {"metadata": {"namespace": namespace, "name": name}})
    found = LiveReader(api).select(Selection("", "Secret", namespace=namespace), 60)
    assert [(obj["kind"], name_of(obj)) for obj in found] == [("Secret", name) for name in "abcde"]


def test_discovery_follows_a_crd_through_its_versions(api, namespace):
    group, now = f"{namespace}.example.com", [0.0]
    discovery = Discovery(api, lambda: now[0])

    def serve(*versions):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        scale = {"scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}}
        listed = [
            {"name": name, "served": name in versions, "storage": name == "v1", "schema": schema}
            | ({"subresources": scale} if name == "v2" else {})
            for name in ("v1", "v2")
        ]
        names = {"kind": "Widget", "plural": "widgets", "shortNames": ["wd"]}
        spec = {"group": group, "scope": "Namespaced", "names": names, "versions": listed}
        api.apply(CRDS, {"apiVersion": CRDS.api_version, "kind": CRDS.kind, "metadata": metadata, "spec": spec})

    def found():
        now[0] += REMEMBER_SECONDS
        try:
            resource = discovery.find(group, "Widget")
        except KindNotServed:
            return "none"
        return resource.version, resource.has_scale

    metadata = {"name": f"widgets.{group}"}
    serve("v1")
    eventually(lambda: found() == ("v1", False))
    serve("v1", "v2")
    eventually(lambda: found() == ("v2", True))
    assert discovery.resolve(f"wd.{group}").version == "v2"
    assert discovery.resolve(f"Widgets.v1.{group}").version == "v1"
    assert discovery.resolve("deploy").has_scale
    assert discovery.resolve("no-such-kind") is None
    assert name_of(LiveReader(api).definition(Selection(group, "Widget"), 60)) == metadata["name"]
    assert LiveReader(api).definition(Selection("networking.k8s.io", "Ingress"), 60) is None
    serve()
    eventually(lambda: found() == "none")
    api.delete(CRDS, "", metadata["name"])


@pytest.fixture
def elsewhere(api, cluster, namespace):
    """Stores a kubeconfig for a new user, and gives a selection that is read with it."""
    other = RemoteCluster("other", ClusterAccess(namespace=namespace, secret="other"))

    def rotate(user):
        data = encode({"kubeconfig": cluster.user_kubeconfig(user, ["system:masters"]).read_bytes()})
        api.apply(SECRETS, config_map(namespace, "other", kind="Secret", data=data))
        return Selection("", "ServiceAccount", namespace=namespace, cluster=other)

    return rotate


def test_rotating_a_kubeconfig_leaves_no_file_and_no_connection(api, elsewhere, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    reader, connections, descriptors = LiveReader(api), [], []
    for number in range(4):
        selection = elsewhere(f"rotated-{number}")
        assert len(reader.select(selection, 60)) == 1
        connections.append(reader.connection(selection.cluster))  # kept, so that only `close` can free its sockets
        descriptors.append(len(os.listdir("/proc/self/fd")))  # noqa: PTH208
    assert len(set(connections)) == 4
    assert max(descriptors) == descriptors[0]
    assert list(tmp_path.iterdir()) == []


def test_what_one_identity_read_is_not_served_to_another(api, elsewhere):
    reader, remote, nobody = LiveReader(api), elsewhere("anyone"), Impersonation("nobody")
    for selection, refused in ((replace(remote, cluster=None), "serviceaccounts"), (remote, "secrets")):
        assert len(reader.select(selection, 60)) == 1
        with pytest.raises(ReadError, match=f"may not read {refused}"):
            reader.select(replace(selection, identity=nobody), 60)
    with pytest.raises(ReadError, match=r"^you may not read serviceaccounts in namespace"):
        LiveReader(api.impersonating(nobody), as_holdfast=False).select(replace(remote, cluster=None), 60)


@contextmanager
def running(informer):
    informer.start()
    try:
        yield informer
    finally:
        informer.stop()


def name_unless_bad(obj, _previous):
    if name_of(obj).startswith("bad"):
        raise KeyError("spec")
    return name_of(obj)


def test_an_object_that_breaks_a_transform_or_a_listener_hides_no_other(api, namespace):
    api.create(CONFIG_MAPS, config_map(namespace, "bad-listed"))
    informer, heard = Informer(api, CONFIG_MAPS, name_unless_bad, namespace), []
    informer.listen(lambda old, new: 1 / 0)
    informer.listen(lambda old, new: heard.append(new))
    with running(informer):
        eventually(informer.synced.is_set)
        for name in ("bad-watched", "good"):
            api.create(CONFIG_MAPS, config_map(namespace, name))
        eventually(lambda: "good" in heard)
        assert informer.healthy
        assert set(informer.values()) - {"kube-root-ca.crt"} == {"good"}


def test_a_copy_that_must_be_complete_fails_rather_than_lack_an_object(api, namespace):
    api.create(CONFIG_MAPS, config_map(namespace, "bad"))
    with running(ConsistentInformer(api, CONFIG_MAPS, name_unless_bad, namespace)) as informer:
        assert f"{namespace}/bad cannot be kept" in str(eventually(lambda: informer.error))
        assert not informer.synced.is_set()


def test_stopping_an_informer_ends_its_watch(api, namespace):
    before = set(threading.enumerate())
    with running(Informer(api, CONFIG_MAPS, name_unless_bad, namespace, watch_seconds=3600)) as informer:
        eventually(informer.synced.is_set)
        api.create(CONFIG_MAPS, config_map(namespace, "watched"))
        eventually(lambda: "watched" in informer.values())
    eventually(lambda: set(threading.enumerate()) <= before)
