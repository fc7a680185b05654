"""For each kubeconfig, Holdfast reaches the server, user and namespace that the real kubectl does, or says why not."""

import base64
import json
import re
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.kube.relays import Relay, http_proxy, load_balancer, socks_proxy
from tests.unit.kube.chains import Chain
from webhook.kube.config import connect
from webhook.kube.errors import ApiError, KubeconfigError

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
EXEC = "client.authentication.k8s.io/v1"


def encoded(content):
    return base64.b64encode(content).decode()


def who(client):
    return client.request("POST", REVIEWS, REVIEW, timeout=60)["status"]["userInfo"]


class Desk:
    """Somebody's files and environment. Staging and production are two addresses of the one API server."""

    def __init__(self, cluster, tokens, folder, monkeypatch, stack):
        self.folder, self.tokens, self.env, self.flags = folder, tokens, monkeypatch.setenv, {}
        self.authority = cluster.apiserver.authority
        self.upstream = "127.0.0.1", cluster.apiserver.address.port
        self.production, self.staging = cluster.apiserver.url, f"https://localhost:{self.upstream[1]}"
        self.ca = self.authority.own.certificate.read_bytes()
        self.relays, self._stack = [], stack
        for name in ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "KUBERNETES_SERVICE_HOST"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.lower(), raising=False)
        self.env("HOME", str(folder))

    def certificate(self, name):
        pair = self.authority.pair(name)
        return {
            "client-certificate-data": encoded(pair.certificate.read_bytes()),
            "client-key-data": encoded(pair.key.read_bytes()),
        }

    def config(self, name="main", *, cluster=(), user=None, namespace=None, **fields):
        server = {"server": self.production, "certificate-authority-data": encoded(self.ca)} | dict(cluster)
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": server}],
            "users": [{"name": name, "user": self.certificate("admin") if user is None else user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
        } | {key.replace("_", "-"): value for key, value in fields.items()}

    def staging_config(self, name="staging", **fields):
        user = {"token": self.tokens["ann"]}
        return self.config(name, cluster={"server": self.staging}, user=user, namespace="trial", **fields)

    def write(self, name, content):
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return str(path)

    def files(self, *configs):
        self.env("KUBECONFIG", ":".join(self.write(f"kube/{index}", config) for index, config in enumerate(configs)))

    def one(self, **fields):
        self.files(self.config(**fields))

    def plugin(self, script, **fields):
        """A user whose exec plugin is this shell script, named relative to the kubeconfig."""
        self.write("kube/login", f"#!/bin/sh\n{script}\n")
        (self.folder / "kube/login").chmod(0o755)
        return {"exec": {"apiVersion": EXEC, "command": "./login", "interactiveMode": "IfAvailable"} | fields}

    def printing(self, name, *, api_version=EXEC, **status):
        credential = {"apiVersion": api_version, "kind": "ExecCredential", "status": status}
        return f"cat {self.write(name, credential)}"

    def exec_certificate(self, name):
        pair = self.authority.pair(name)
        return {"clientCertificateData": pair.certificate.read_text(), "clientKeyData": pair.key.read_text()}

    def relay(self, handshake):
        self.relays.append(self._stack.enter_context(Relay(self.upstream, handshake)))
        return self.relays[-1].address

    def behind_own_chain(self, anchor):
        chain = Chain()
        address = self.relay(load_balancer(chain.serving(self.folder), self.authority.own.certificate))
        cluster = {"server": f"https://{address}", "certificate-authority-data": encoded(getattr(chain, anchor).pem)}
        self.one(cluster=cluster, user={"token": self.tokens["ann"]})

    def proxy_logins(self):
        logins = {login for relay in self.relays for login in relay.logins}
        for relay in self.relays:
            relay.logins.clear()
        return logins

    def kubectl_flags(self):
        flags = {"kubeconfig": "--kubeconfig", "context": "--context", "as_user": "--as"}
        named = [f"{flag}={self.flags[name]}" for name, flag in flags.items() if name in self.flags]
        return [*named, *(f"--as-group={group}" for group in self.flags.get("as_groups", ()))]


@pytest.fixture(scope="module")
def tokens(cluster, kubectl):
    for name in ("ann", "bob"):
        kubectl.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
        cluster.apiserver.authority.issue(name, name)
    return {name: kubectl("create", "token", name).stdout.strip() for name in ("ann", "bob")}


@pytest.fixture
def desk(cluster, tokens, tmp_path, monkeypatch):
    with ExitStack() as stack:
        yield Desk(cluster, tokens, tmp_path, monkeypatch, stack)


def files_beside_the_kubeconfig(desk):
    pair = desk.authority.pair("bob")
    for name, path in {"ca": desk.authority.own.certificate, "crt": pair.certificate, "key": pair.key}.items():
        desk.write(f"kube/{name}", path.read_text())
    cluster = {"certificate-authority-data": None, "certificate-authority": "ca"}
    desk.one(cluster=cluster, user={"client-certificate": "crt", "client-key": "./key"})


def plugin_that_is_told_the_cluster(desk):
    answer = desk.printing("ann.json", token=desk.tokens["ann"])
    told = f'[ "$1 $REALM" = "log-in shop" ] && echo "$KUBERNETES_EXEC_INFO" | grep {desk.production} | grep -q blue'
    env = [{"name": "REALM", "value": "shop"}]
    user = desk.plugin(f"{told} && {answer}", args=["log-in"], env=env, provideClusterInfo=True)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "blue"}}
    desk.one(user=user, cluster={"extensions": [extension]})


def acting_as(desk, **fields):
    desk.one(user=desk.certificate("admin") | {key.replace("_", "-").strip("-"): it for key, it in fields.items()})


BETA = f"{EXEC}beta1"
SAME = {
    "one file": lambda d: d.one(namespace="shop"),
    "the home folder": lambda d: (d.write(".kube/config", d.staging_config()), d.env("KUBECONFIG", "")),
    "the flag before the variable": lambda d: (d.one(), d.flags.update(kubeconfig=d.write("f", d.staging_config()))),
    "the first file's context": lambda d: d.files(d.staging_config(), d.config()),
    "the first file's entries": lambda d: d.files(d.staging_config("main"), d.config(namespace="shop")),
    "an entry is not filled in from a later file": lambda d: d.files(d.config(), d.staging_config("main")),
    "a later file's context if the first has none": lambda d: d.files(d.config(current_context=""), d.staging_config()),
    "a file that only chooses": lambda d: d.files({"current-context": "staging"}, d.config(), d.staging_config()),
    "entries from several files": lambda d: d.files(d.config(users=None, namespace="x"), d.staging_config("main")),
    "an empty file": lambda d: d.files("", "# nothing\n", d.staging_config()),
    "a missing file": lambda d: d.env("KUBECONFIG", f"{d.folder}/gone::{d.write('f', d.staging_config())}"),
    "a tilde is no home folder": lambda d: (
        d.write("f", d.config()),
        d.env("KUBECONFIG", f"~/f:{d.write('g', d.staging_config())}"),
    ),
    "--context": lambda d: (d.files(d.config(), d.staging_config()), d.flags.update(context="staging")),
    "--context and no current one": lambda d: (
        d.files(d.staging_config(current_context=None)),
        d.flags.update(context="staging"),
    ),
    "files beside the kubeconfig": files_beside_the_kubeconfig,
    "a token file": lambda d: (d.write("kube/token", d.tokens["bob"] + "\n"), d.one(user={"tokenFile": "token"})),
    "a token file before a token": lambda d: d.one(
        user={"token": d.tokens["ann"], "tokenFile": d.write("token", d.tokens["bob"])}
    ),
    "a certificate and a token": lambda d: d.one(user=d.certificate("bob") | {"token": d.tokens["ann"]}),
    "as": lambda d: acting_as(d, as_="carol"),
    "as, in full": lambda d: acting_as(
        d, as_="Zoë Müller", as_uid="7", as_groups=["dev", "a, b"], as_user_extra={"example.com/scope": ["x", "y"]}
    ),
    "--as and --as-group": lambda d: (d.one(), d.flags.update(as_user="carol", as_groups=["dev", "ops"])),
    "--as over as": lambda d: (acting_as(d, as_="carol", as_groups=["dev"]), d.flags.update(as_user="dave")),
    "--as-group over as-groups": lambda d: (
        acting_as(d, as_="c", as_groups=["dev"]),
        d.flags.update(as_groups=["ops"]),
    ),
    "a plugin's token": lambda d: d.one(user=d.plugin(d.printing("out", token=d.tokens["ann"]))),
    "a plugin's certificate": lambda d: d.one(user=d.plugin(d.printing("out", **d.exec_certificate("bob")))),
    "a beta plugin": lambda d: d.one(
        user=d.plugin(d.printing("out", api_version=BETA, token=d.tokens["ann"]), apiVersion=BETA, interactiveMode=None)
    ),
    "a plugin that is told the cluster": plugin_that_is_told_the_cluster,
    "a token before a plugin": lambda d: d.one(user=d.plugin("exit 1") | {"token": d.tokens["bob"]}),
    "a certificate before a plugin": lambda d: d.one(user=d.plugin("exit 1") | d.certificate("bob")),
    "an OIDC token": lambda d: d.one(
        user={
            "auth-provider": {
                "name": "oidc",
                "config": {"id-token": d.tokens["ann"], "client-id": "x", "idp-issuer-url": d.staging},
            }
        }
    ),
    "tls-server-name": lambda d: d.one(cluster={"tls-server-name": "kubernetes.default.svc"}),
    "no verification": lambda d: d.one(cluster={"certificate-authority-data": None, "insecure-skip-tls-verify": True}),
    "a slash after the server": lambda d: d.one(cluster={"server": f"{d.staging}/"}),
    "text around the authority": lambda d: d.one(
        cluster={"certificate-authority-data": encoded("é\n".encode() + d.ca)}
    ),
    "a root without key identifiers": lambda d: d.behind_own_chain("root"),
    "an intermediate as the anchor": lambda d: d.behind_own_chain("intermediate"),
    "the server's own certificate as the anchor": lambda d: d.behind_own_chain("leaf"),
    "a proxy with a password": lambda d: d.one(cluster={"proxy-url": f"http://me:p%40ss@{d.relay(http_proxy)}"}),
    "a SOCKS proxy": lambda d: d.one(cluster={"proxy-url": f"socks5://{d.relay(socks_proxy)}"}),
    "a SOCKS proxy with a password": lambda d: d.one(cluster={"proxy-url": f"socks5://me:pw@{d.relay(socks_proxy)}"}),
    "HTTPS_PROXY": lambda d: (d.one(), d.env("HTTPS_PROXY", f"me:pw@{d.relay(http_proxy)}")),
    "HTTPS_PROXY and localhost": lambda d: (d.files(d.staging_config()), d.env("HTTPS_PROXY", d.relay(http_proxy))),
    "NO_PROXY": lambda d: (d.one(), d.env("https_proxy", d.relay(http_proxy)), d.env("NO_PROXY", "x.org,10.0.0.0/8")),
    "proxy-url before NO_PROXY": lambda d: (
        d.one(cluster={"proxy-url": f"http://{d.relay(http_proxy)}"}),
        d.env("NO_PROXY", "*"),
    ),
}


@pytest.mark.parametrize("arrange", SAME.values(), ids=SAME)
def test_holdfast_goes_where_kubectl_goes(desk, kubectl, arrange):
    arrange(desk)
    theirs = kubectl.using(*desk.kubectl_flags())
    user = theirs.json("auth", "whoami")["status"]["userInfo"]
    log = theirs("get", "serviceaccount", "nobody", "-v=6", check=False).stderr
    server, namespace = re.search(r"(https://[^/ ]+)/+api/v1/namespaces/([^/]+)/serviceaccounts/nobody", log).groups()
    logins = desk.proxy_logins()

    with closing(connect(**desk.flags)) as client:
        assert (client.host, who(client), client.namespace) == (server, user, namespace)
    assert desk.proxy_logins() == logins


def plugin_that_is_missing(desk):
    desk.one(user=desk.plugin("", command="no-such-login", installHint="Install it with:\n  brew install login"))


REFUSED = {
    "no context named 'gone'": lambda d: (d.one(), d.flags.update(context="gone")),
    "no user named 'main'": lambda d: d.one(users=[]),
    "two clusters are named 'main'": lambda d: d.one(clusters=d.config()["clusters"] * 2),
    "cannot use the kubeconfig": lambda d: d.files("users: [hunter2", d.config()),
    "users.0.user.token": lambda d: d.one(user={"token": ["hunter2"]}),
    "only together with a user": lambda d: acting_as(d, as_groups=["dev"]),
    "cannot impersonate": lambda d: d.one(user=d.certificate("bob") | {"as": "admin"}),
    "no-such-login is not installed. Install it with: brew install login": plugin_that_is_missing,
    "failed with exit code 3": lambda d: d.one(user=d.plugin("exit 3")),
    "did not print an ExecCredential": lambda d: d.one(user=d.plugin("echo hunter2")),
    f"of {EXEC} with": lambda d: d.one(user=d.plugin(d.printing("out", api_version=BETA, token=d.tokens["ann"]))),
    "exec.apiVersion": lambda d: d.one(user=d.plugin("", apiVersion=f"{EXEC}alpha1")),
    "needs a terminal": lambda d: d.one(user=d.plugin("", interactiveMode="Always")),
    "auth-provider 'azure' is not supported": lambda d: d.one(user={"auth-provider": {"name": "azure"}}),
    "cannot read the token file": lambda d: d.one(user={"tokenFile": "gone"}),
    "no client-key": lambda d: d.one(user=d.certificate("bob") | {"client-key-data": None}),
    "do not match": lambda d: d.one(user=d.certificate("bob") | {"client-key-data": encoded(Chain().root.key_pem)}),
    "both a token and a username": lambda d: d.one(user={"token": "hunter2", "username": "me", "password": "hunter2"}),
    "and insecure-skip-tls-verify": lambda d: d.one(cluster={"insecure-skip-tls-verify": True}),
    "proxy-url is not supported": lambda d: d.one(cluster={"proxy-url": f"ftp://me:hunter2@{d.relay(http_proxy)}"}),
    "Hostname mismatch": lambda d: d.one(cluster={"tls-server-name": "elsewhere"}),
    "TLS with https://127.0.0.1": lambda d: d.behind_own_chain("stranger"),
}


@pytest.mark.parametrize(("cause", "arrange"), REFUSED.items(), ids=REFUSED)
def test_what_kubectl_refuses_is_refused_in_one_line(desk, kubectl, cause, arrange):
    arrange(desk)
    assert kubectl(*desk.kubectl_flags(), "auth", "whoami", check=False).returncode != 0

    with pytest.raises((KubeconfigError, ApiError)) as refusal, closing(connect(**desk.flags)) as client:
        who(client)
    assert cause in str(refusal.value)
    assert not re.search("\n|hunter2", str(refusal.value))


def expiry(**offset):
    return (datetime.now(UTC) + timedelta(**offset)).strftime("%Y-%m-%dT%H:%M:%SZ")


def test_a_plugin_runs_once_for_as_long_as_its_token_lasts(desk):
    answer = desk.printing("out", token=desk.tokens["ann"], expirationTimestamp=expiry(minutes=4))
    desk.one(user=desk.plugin(f"echo run >> {desk.folder}/runs; {answer}"))
    with closing(connect()) as client:
        assert {who(client)["username"] for _ in range(3)} == {"system:serviceaccount:default:ann"}
    assert (desk.folder / "runs").read_text() == "run\n"


def test_a_plugins_expired_certificate_is_replaced_on_new_connections(desk):
    desk.one(
        user=desk.plugin(desk.printing("out", **desk.exec_certificate("ann"), expirationTimestamp=expiry(days=-1)))
    )
    with closing(connect()) as client:
        assert who(client)["username"] == "ann"
        desk.printing("out", **desk.exec_certificate("bob"))
        assert who(client)["username"] == "bob"


@pytest.mark.parametrize("source", ["plugin", "file"])
def test_a_refused_token_is_fetched_again(desk, source):
    def hand_out(token):
        if source == "plugin":
            return desk.plugin(desk.printing("out", token=token))
        return {"tokenFile": desk.write("token", token)}

    desk.one(user=hand_out("revoked"))
    with closing(connect()) as client:
        with pytest.raises(ApiError) as refusal:
            who(client)
        assert refusal.value.unauthorized
        hand_out(desk.tokens["bob"])
        assert who(client)["username"] == "system:serviceaccount:default:bob"
