"""From a kubeconfig, or a Pod's ServiceAccount, to a Client."""

import ipaddress
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from urllib3.util import Url, parse_url

from webhook.kube import kubeconfig as kubeconfigs
from webhook.kube.client import Client
from webhook.kube.credentials import Credentials, read_file
from webhook.kube.errors import CredentialsError, KubeconfigError
from webhook.kube.identity import Impersonation
from webhook.kube.kubeconfig import AuthInfo, Chosen, ClusterInfo, Kubeconfig
from webhook.meta import documents
from webhook.meta.objects import Json, dig

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
# Each would run a program, or read a file, of Holdfast's on behalf of whoever wrote the Secret.
_UNSAFE_FIELDS = {
    "user": ("exec", "auth-provider", "tokenFile", "client-certificate", "client-key"),
    "cluster": ("certificate-authority",),
}


def connect(
    kubeconfig: str | None = None,
    context: str | None = None,
    *,
    as_user: str | None = None,
    as_groups: Sequence[str] = (),
) -> Client:
    """To the server, as the user and in the namespace that kubectl would choose with these flags."""
    merged = kubeconfigs.load(kubeconfig)
    if kubeconfig or context or merged.current_context or merged.clusters:
        chosen = merged.choose(context)
    elif "KUBERNETES_SERVICE_HOST" in os.environ:
        chosen = _in_cluster()
    else:
        raise KubeconfigError("there is no kubeconfig: pass --kubeconfig, or set KUBECONFIG")
    _refuse_contradictions(chosen.cluster, chosen.user)
    flags = {"as_user": as_user or chosen.user.as_user, "as_groups": tuple(as_groups) or chosen.user.as_groups}
    user = chosen.user.model_copy(update=flags)
    return _client(replace(chosen, user=user, namespace=chosen.namespace or _namespace_of_pod()))


def connect_remote(kubeconfig: bytes) -> Client:
    """For a kubeconfig that came from a Secret, and so must be self-contained."""
    try:
        (document,) = documents.parse(kubeconfig, "kubeconfig")
    except documents.DocumentError as error:
        raise KubeconfigError(str(error)) from None
    except ValueError:
        raise KubeconfigError("it must hold exactly one kubeconfig") from None
    _refuse_unsafe(document.value)
    try:
        chosen = Kubeconfig.parse(document.value).choose()
    except KubeconfigError:  # it can quote a name, which here is a Secret's data
        raise KubeconfigError("it is not a valid kubeconfig with a current-context") from None
    return _client(chosen)


def _refuse_unsafe(kubeconfig: Json) -> None:
    for section, fields in _UNSAFE_FIELDS.items():
        entries = dig(kubeconfig, f"{section}s")
        for entry in entries if isinstance(entries, list) else ():
            if found := [field for field in fields if dig(entry, section, field) is not None]:
                raise KubeconfigError(f"a kubeconfig with `{found[0]}` is refused; embed a token or certificate data")


def _in_cluster() -> Chosen:
    from kubernetes import client, config  # slow to import, and only a Pod needs it

    found = client.Configuration()
    try:
        config.load_incluster_config(found)
    except config.ConfigException as error:
        raise KubeconfigError(f"there is no kubeconfig, and the Pod's ServiceAccount cannot be used: {error}") from None
    return Chosen(
        ClusterInfo.model_construct(server=found.host, certificate_authority=found.ssl_ca_cert),
        AuthInfo.model_construct(token_file=str(_SERVICE_ACCOUNT / "token")),
    )


def _namespace_of_pod() -> str:
    """In a Pod, kubectl's default is the Pod's own namespace, even with a kubeconfig."""
    with suppress(OSError):
        if "KUBERNETES_SERVICE_HOST" in os.environ and (_SERVICE_ACCOUNT / "token").exists():
            return os.environ.get("POD_NAMESPACE") or (_SERVICE_ACCOUNT / "namespace").read_text().strip()
    return ""


def _refuse_contradictions(cluster: ClusterInfo, user: AuthInfo) -> None:
    """kubectl refuses these too."""
    authority = cluster.certificate_authority or cluster.certificate_authority_data
    pairs = {
        "certificate-authority and its -data": (cluster.certificate_authority, cluster.certificate_authority_data),
        "a certificate-authority and insecure-skip-tls-verify": (authority, cluster.insecure_skip_tls_verify),
        "client-certificate and its -data": (user.client_certificate, user.client_certificate_data),
        "client-key and its -data": (user.client_key, user.client_key_data),
        "a token and a username": (user.token or user.token_file, user.username),
        "exec and auth-provider": (user.exec, user.auth_provider),
    }
    if both := next((names for names, values in pairs.items() if all(values)), None):
        raise KubeconfigError(f"the kubeconfig has both {both}. Remove one")


def _client(chosen: Chosen) -> Client:
    cluster, server = chosen.cluster, _server_url(chosen.cluster.server)
    resolved: dict[str, object] = {"server": server.url.rstrip("/"), "proxy_url": _proxy_url(cluster, server)}
    try:
        if cluster.certificate_authority:
            resolved["certificate_authority_data"] = read_file(cluster.certificate_authority, "certificate-authority")
        cluster = cluster.model_copy(update=resolved)
        return Client(
            cluster,
            Credentials(chosen.user if server.scheme == "https" else AuthInfo(), cluster),  # never without TLS
            context=chosen.context,
            namespace=chosen.namespace or "default",
            impersonation=_impersonation(chosen.user),
        )
    except CredentialsError as error:
        raise KubeconfigError(str(error)) from None


def _impersonation(user: AuthInfo) -> Impersonation | None:
    extra = tuple((key, value) for key, values in user.as_user_extra.items() for value in values)
    if not user.as_user:
        if user.as_uid or user.as_groups or extra:
            raise KubeconfigError("groups can be impersonated only together with a user: set `as`, or pass --as")
        return None
    if not all(text.isprintable() for text in (user.as_user, user.as_uid, *user.as_groups, *(v for _, v in extra))):
        raise KubeconfigError("the name of an impersonated user or group must be one line of text")
    return Impersonation(user.as_user, user.as_groups, uid=user.as_uid, extra=extra)


def _server_url(server: str) -> Url:
    with suppress(ValueError):
        url = parse_url(server)
        if url.scheme in ("http", "https") and url.host and not url.auth:
            return url._replace(query=None, fragment=None)
    raise KubeconfigError("the kubeconfig's server must be an https:// or http:// URL with no password in it")


def _proxy_url(cluster: ClusterInfo, server: Url) -> str:
    if not (proxy := cluster.proxy_url or _proxy_from_environment(server)):
        return ""
    with suppress(ValueError):
        if (url := parse_url(proxy)).scheme in _PROXY_SCHEMES and url.host:
            return url.url
    source = "the kubeconfig's proxy-url" if cluster.proxy_url else f"{str(server.scheme).upper()}_PROXY"
    raise KubeconfigError(f"{source} is not supported: it must be an http://, https:// or socks5:// URL")


def _proxy_from_environment(server: Url) -> str:
    """https://pkg.go.dev/golang.org/x/net/http/httpproxy#FromEnvironment"""
    proxy, exceptions = (
        os.environ.get(name.upper()) or os.environ.get(name, "") for name in (f"{server.scheme}_proxy", "no_proxy")
    )
    if not proxy or _is_loopback(urlsplit(server.url).hostname or ""):
        return ""
    from kubernetes.client.rest import should_bypass_proxies  # slow to import; unlike urllib's, it knows CIDRs

    if should_bypass_proxies(server.url, exceptions):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
