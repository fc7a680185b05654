"""Kubeconfig files, read and merged as kubectl does. The `kubernetes` package lets the last file choose the context.

https://kubernetes.io/docs/concepts/configuration/organize-cluster-access-kubeconfig/#merging-kubeconfig-files
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.alias_generators import to_camel

from webhook.kube.errors import KubeconfigError
from webhook.meta import documents
from webhook.meta.objects import Json


def _beside_file(path: str, info: ValidationInfo) -> str:
    return path and str(Path(info.context or "", path))


def _program(command: str, info: ValidationInfo) -> str:
    """A bare name is looked for in PATH."""
    return _beside_file(command, info) if os.sep in command else command


_File = Annotated[str, AfterValidator(_beside_file)]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=lambda name: name.replace("_", "-"))

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {key: value for key, value in fields.items() if value is not None}

    def __repr_args__(self) -> tuple[()]:
        return ()  # they hold credentials


class Extension(_Model):
    name: str = ""
    extension: Any = None


class ClusterInfo(_Model):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: _File = ""
    certificate_authority_data: Base64Bytes = b""
    proxy_url: str = ""
    extensions: tuple[Extension, ...] = ()


class EnvVar(_Model):
    name: str
    value: str = ""


class ExecPlugin(_Model):
    model_config = ConfigDict(alias_generator=to_camel)

    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    command: Annotated[str, Field(min_length=1), AfterValidator(_program)]
    args: tuple[str, ...] = ()
    env: tuple[EnvVar, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] = ""


class AuthProvider(_Model):
    name: str = ""
    config: dict[str, str] = {}


class AuthInfo(_Model):
    token: str = ""
    token_file: _File = Field("", alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: _File = ""
    client_certificate_data: Base64Bytes = b""
    client_key: _File = ""
    client_key_data: Base64Bytes = b""
    exec: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class _Context(_Model):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(_Model):
    """An item of `clusters`, `users` or `contexts`. It has the one field that belongs to its list."""

    name: str = ""
    cluster: ClusterInfo = ClusterInfo()
    user: AuthInfo = AuthInfo()
    context: _Context = _Context()


@dataclass(frozen=True, slots=True)
class Chosen:
    """What one context says."""

    cluster: ClusterInfo
    user: AuthInfo
    context: str = ""
    namespace: str = ""


class Kubeconfig(_Model):
    current_context: str = ""
    clusters: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()

    @classmethod
    def parse(cls, fields: Json, folder: Path | None = None) -> Self:
        """Relative paths are taken from `folder`."""
        try:
            kubeconfig = cls.model_validate(fields, context=folder)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            cause = f"{where}: {problem['msg']}" if where else "it is not a map"
            raise KubeconfigError(f"it is not a valid kubeconfig: {cause}") from None
        for section in ("clusters", "users", "contexts"):
            names = [entry.name for entry in getattr(kubeconfig, section)]
            if len(set(names)) < len(names):
                raise KubeconfigError(
                    f"it is not a valid kubeconfig: two {section} are named {max(names, key=names.count)!r}"
                )
        return kubeconfig

    def choose(self, context: str | None = None) -> Chosen:
        if not (name := context or self.current_context):
            raise KubeconfigError("the kubeconfig has no current-context")
        chosen = _named(self.contexts, name, "context").context
        cluster = _named(self.clusters, chosen.cluster, "cluster").cluster
        # Credentials are never sent without TLS, as to `kubectl proxy`, so there the user need not exist.
        anonymous = not chosen.user or (
            cluster.server.startswith("http://") and all(entry.name != chosen.user for entry in self.users)
        )
        user = AuthInfo() if anonymous else _named(self.users, chosen.user, "user").user
        return Chosen(cluster, user, context=name, namespace=chosen.namespace)


def load(explicit: str | None = None) -> Kubeconfig:
    """That file alone, or those of `KUBECONFIG`, or the one in the home folder. The first to set a thing wins."""
    if explicit:
        paths = [Path(explicit).expanduser()]
        if not paths[0].exists():
            raise KubeconfigError(f"the kubeconfig {explicit} does not exist")
    elif listed := os.environ.get("KUBECONFIG"):
        paths = [Path(path) for path in listed.split(os.pathsep) if path]
    else:
        paths = [Path("~/.kube/config").expanduser()]
    files = [_read(path) for path in paths if os.path.exists(path)]  # noqa: PTH110, because Path.exists can raise
    return Kubeconfig.model_construct(
        current_context=next((file.current_context for file in files if file.current_context), ""),
        clusters=tuple(entry for file in files for entry in file.clusters),
        users=tuple(entry for file in files for entry in file.users),
        contexts=tuple(entry for file in files for entry in file.contexts),
    )


def _read(path: Path) -> Kubeconfig:
    try:
        found = documents.read(path, allow_duplicate_keys=True)
        return Kubeconfig.parse(found[0].value if found else {}, path.absolute().parent)
    except documents.DocumentError as error:
        raise KubeconfigError(f"cannot use the kubeconfig {error}") from None
    except KubeconfigError as error:
        raise KubeconfigError(f"cannot use {path}: {error}") from None


def _named(entries: Sequence[_Entry], name: str, what: str) -> _Entry:
    if entry := next((entry for entry in entries if entry.name == name), None):
        return entry
    raise KubeconfigError(f"the kubeconfig has no {what} named {name!r}")
