"""Other clusters, and how each inventory keeps their credentials."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import orjson

from webhook.api.clusters import ClusterAccess, Source
from webhook.kube.errors import KubeconfigError
from webhook.kube.resources import SECRETS
from webhook.meta.objects import GroupKind, Json, dig, labels_of, name_of, namespace_of

INVENTORIES: dict[Source, GroupKind] = {
    "Secret": SECRETS.group_kind,
    "ClusterAPI": ("cluster.x-k8s.io", "Cluster"),
    "Sveltos": ("lib.projectsveltos.io", "SveltosCluster"),
}
_USUAL_KEYS = ("kubeconfig", "value")
_ARGO_LABEL = "argocd.argoproj.io/secret-type"
_INSTEAD = "Select a Secret with a token or a client certificate for that cluster instead"


@dataclass(frozen=True, slots=True)
class RemoteCluster:
    name: str
    access: ClusterAccess
    listed: Json | None = field(default=None, compare=False, repr=False)
    """The object that stands for it, if that has just been read, to save reading it again."""

    @classmethod
    def of(cls, obj: Json, source: Source) -> "RemoteCluster":
        """From an object of that source's kind."""
        secret, key = name_of(obj), ""
        if source == "ClusterAPI":
            secret, key = f"{secret}-kubeconfig", "value"
        elif source == "Sveltos":
            secret = str(dig(obj, "spec", "kubeconfigName") or f"{secret}-sveltos-kubeconfig")
            key = str(dig(obj, "spec", "kubeconfigKeyName") or "")
        return cls(name_of(obj), ClusterAccess(source=source, namespace=namespace_of(obj), secret=secret, key=key), obj)


def is_meant_for_a_cluster(secret: Json) -> bool:
    keys = {*dig(secret, "data", default={})}
    return labels_of(secret).get(_ARGO_LABEL) == "cluster" or not keys.isdisjoint(_USUAL_KEYS)


def why_no_kubeconfig(sveltos_cluster: Json) -> str | None:
    mode = next((name for name in ("pullMode", "workloadIdentity") if dig(sveltos_cluster, "spec", name)), None)
    return mode and f"its SveltosCluster has {mode}, so there is no kubeconfig to use. {_INSTEAD}"


def kubeconfig_in(data: Mapping[str, bytes], access: ClusterAccess) -> bytes:
    """From a Secret's data. Raises KubeconfigError."""
    if not access.key and "server" in data and len(data) > 1 and data.keys().isdisjoint(_USUAL_KEYS):
        return _from_argo_cd(data)
    any_key = sorted(data) if len(data) == 1 or access.source == "Sveltos" else []
    candidates = [access.key] if access.key else [*_USUAL_KEYS, *any_key]
    if (key := next((name for name in candidates if name in data), None)) is None:
        raise KubeconfigError(f"it has no key {candidates[0]}")
    return data[key]


def _from_argo_cd(data: Mapping[str, bytes]) -> bytes:
    """https://argo-cd.readthedocs.io/en/stable/operator-manual/declarative-setup/#clusters"""
    try:
        config = orjson.loads(data.get("config", b"{}"))
    except orjson.JSONDecodeError:
        config = None
    if not isinstance(config, dict):
        raise KubeconfigError("its config is not a JSON object")
    for plugin in ("execProviderConfig", "awsAuthConfig"):
        if config.get(plugin):
            raise KubeconfigError(f"`{plugin}` is refused, because it needs an exec plugin. {_INSTEAD}")
    user = {
        "token": config.get("bearerToken"),
        "username": config.get("username"),
        "password": config.get("password"),
        "client-certificate-data": dig(config, "tlsClientConfig", "certData"),
        "client-key-data": dig(config, "tlsClientConfig", "keyData"),
    }
    if not any(user.values()):  # Argo CD would use its own ServiceAccount, and Holdfast lends its own to no Secret
        raise KubeconfigError(f"its config has no credentials. {_INSTEAD}")
    cluster = {
        "server": data["server"].decode(errors="replace").strip(),
        "certificate-authority-data": dig(config, "tlsClientConfig", "caData"),
        "tls-server-name": dig(config, "tlsClientConfig", "serverName"),
        "insecure-skip-tls-verify": dig(config, "tlsClientConfig", "insecure"),
        "proxy-url": config.get("proxyUrl"),
    }
    return orjson.dumps(
        {
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }
    )
