"""What needs no cluster. tests/cluster/kube compares the rest with kubectl."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from kubernetes.config import incluster_config

from tests.unit.kube.chains import issue
from webhook.kube import config
from webhook.kube.config import connect, connect_remote
from webhook.kube.credentials import Credentials
from webhook.kube.errors import CredentialsError, KubeconfigError
from webhook.kube.kubeconfig import AuthInfo, ClusterInfo
from webhook.meta.clock import Deadline

PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh"}


def kubeconfig(cluster=(), user=(), **fields):
    return {
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://127.0.0.1"} | dict(cluster)}],
        "users": [{"name": "a", "user": dict(user)}],
    } | fields


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    def choose(content):
        (tmp_path / "config").write_text(json.dumps(content))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))

    return choose


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (kubeconfig() | {"current-context": ""}, "has no current-context"),
        (kubeconfig() | {"current-context": "b"}, "no context named 'b'"),
        (kubeconfig(clusters=[]), "no cluster named 'a'"),
        (kubeconfig({"server": ""}), "must be an https:// or http:// URL"),
        (kubeconfig({"server": "127.0.0.1:6443"}), "must be an https:// or http:// URL"),
        (kubeconfig({"server": "https://me:hunter2@127.0.0.1"}), "no password in it"),
        (kubeconfig(user={"token": "hunter2\nX: y"}), "not one line"),
        (kubeconfig(user={"as": "hunter2\nX: y"}), "one line of text"),
        ("hunter2", "it is not a map"),
    ],
)
def test_no_other_cluster_is_guessed_even_in_a_pod(chosen, monkeypatch, content, cause):
    chosen(content)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    with pytest.raises(KubeconfigError, match=cause) as refusal:
        connect()
    assert "hunter2" not in str(refusal.value)


def test_in_a_pod_the_default_namespace_is_the_pods(chosen, tmp_path, monkeypatch):
    chosen(kubeconfig())
    (tmp_path / "token").write_text("token")
    (tmp_path / "namespace").write_text("ci\n")
    monkeypatch.setattr(config, "_SERVICE_ACCOUNT", tmp_path)
    monkeypatch.delenv("POD_NAMESPACE", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    assert connect().namespace == "ci"
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    assert connect().namespace == "default"


def test_without_a_kubeconfig_a_pod_uses_its_service_account(tmp_path, monkeypatch):
    for name, content in {"token": b"abc", "namespace": b"ci", "ca.crt": issue("ca").pem}.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(config, "_SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca.crt"))
    monkeypatch.delenv("POD_NAMESPACE", raising=False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    client = connect()
    assert (client.host, client.context, client.namespace) == ("https://[::1]:443", "", "ci")


def test_no_credentials_are_fetched_for_a_server_without_tls(chosen):
    chosen(kubeconfig({"server": "http://127.0.0.1"}, {"tokenFile": "missing"}))
    assert connect().host == "http://127.0.0.1"


@pytest.mark.parametrize(
    ("section", "field", "value"),
    [
        ("user", "exec", PLUGIN),
        ("user", "exec", {}),
        ("user", "auth-provider", {"name": "oidc"}),
        ("user", "tokenFile", "token"),
        ("user", "client-certificate", "crt"),
        ("user", "client-key", "key"),
        ("cluster", "certificate-authority", "ca"),
    ],
)
def test_a_kubeconfig_from_a_secret_runs_and_reads_nothing(section, field, value):
    with pytest.raises(KubeconfigError, match=f"`{field}` is refused"):
        connect_remote(json.dumps(kubeconfig(**{section: {field: value}})).encode())


@pytest.mark.parametrize("content", [{"password": "hunter2"}, kubeconfig() | {"current-context": "hunter2"}, 7])
def test_nothing_of_a_secret_that_is_no_kubeconfig_is_quoted(content):
    with pytest.raises(KubeconfigError, match=r"^it is not a valid kubeconfig with a current-context$"):
        connect_remote(json.dumps(content).encode())


def test_a_kubeconfig_from_a_secret_impersonates_too():
    assert connect_remote(json.dumps(kubeconfig(user={"as": "reader"})).encode()).impersonation.user == "reader"


def test_a_token_file_is_read_again_each_minute_and_its_last_token_outlives_it(tmp_path):
    now, path = [datetime(2030, 1, 1, tzinfo=UTC)], tmp_path / "token"
    path.write_text("first\n")
    credentials = Credentials(AuthInfo.model_validate({"tokenFile": str(path)}), ClusterInfo(), lambda: now[0])

    def after(seconds):
        now[0] += timedelta(seconds=seconds)
        return credentials.get(Deadline.after(60)).authorization

    path.write_text("second")
    assert [after(59), after(1)] == ["Bearer first", "Bearer second"]
    path.unlink()
    assert after(60) == "Bearer second"


def test_renewing_by_a_plugin_takes_the_requests_deadline(tmp_path):
    answer = json.dumps({"apiVersion": PLUGIN["apiVersion"], "kind": "ExecCredential", "status": {"token": "a"}})
    script = f"mkdir {tmp_path}/once || exec sleep 3600; echo '{answer}'"
    credentials = Credentials(AuthInfo.model_validate({"exec": PLUGIN | {"args": ["-c", script]}}), ClusterInfo())
    first = credentials.get(Deadline.after(60))
    with pytest.raises(CredentialsError, match="did not answer in time"):
        credentials.get(Deadline.after(0.1), refused=first)
