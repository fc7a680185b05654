"""Which objects to read. The cluster and the offline commands each have a Reader for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from webhook.api.reference import PolicyRef
from webhook.kube.clusters import RemoteCluster
from webhook.kube.errors import ReadError
from webhook.kube.identity import Impersonation, identity_of
from webhook.meta.labels import Selector
from webhook.meta.objects import NAMESPACE, Json

IN_CLUSTER = "in-cluster"


@dataclass(frozen=True, slots=True)
class Selection:
    """Objects of one kind. An empty field does not narrow the selection."""

    group: str
    kind: str
    version: str = ""
    namespace: str = ""
    name: str = ""
    labels: Selector = ()
    cluster: RemoteCluster | None = None
    identity: Impersonation | None = None
    """Who reads, if not Holdfast. It is here so that nothing keyed by a selection is shared between identities."""
    gate: PolicyRef | None = None
    """The Gate that reads, if one does. `confined` sets this and `identity`."""


class Reader(Protocol):
    def select(self, selection: Selection, timeout: float) -> Sequence[Json]:
        """The objects as they are now, each with its `apiVersion` and `kind`. Raises ReadError."""

    def definition(self, selection: Selection, timeout: float) -> Json | None:
        """The CustomResourceDefinition of the selection's kind, if it has one. Raises ReadError."""


def confined(selection: Selection, policy: PolicyRef) -> Selection:
    """The selection as this policy reads it: for a Gate, as its account and in its namespace. Raises ReadError."""
    if not policy.namespace:
        return selection
    if selection.cluster:
        raise ReadError("a Gate cannot read other clusters")
    name, is_namespace = selection.name, (selection.group, selection.kind) == NAMESPACE
    require_home(policy, name if is_namespace else selection.namespace)
    name = policy.namespace if is_namespace else name
    return replace(selection, namespace=policy.namespace, name=name, identity=identity_of(policy), gate=policy)


def require_home(policy: PolicyRef, namespace: str) -> None:
    """Raises ReadError. An empty name means the Gate's own namespace."""
    if policy.namespace and namespace not in ("", policy.namespace):
        raise ReadError(f"a Gate stays in its own namespace, {policy.namespace}, and cannot reach into {namespace}")


def refuse_cluster_scoped(selection: Selection) -> None:
    """For a Reader that has found the kind to be cluster-scoped. A Namespace counts as being in itself."""
    if selection.gate and (selection.group, selection.kind) != NAMESPACE:
        raise ReadError(f"a Gate stays in its own namespace, and {selection.kind} is cluster-scoped")


class ConfinedReader:
    """A Reader for one Gate."""

    def __init__(self, reader: Reader, gate: PolicyRef) -> None:
        self._reader = reader
        self._gate = gate

    def select(self, selection: Selection, timeout: float) -> Sequence[Json]:
        return self._reader.select(confined(selection, self._gate), timeout)

    def definition(self, selection: Selection, timeout: float) -> Json | None:
        """Read as Holdfast. No rule sees it, and what is taken from it is in the API's public discovery and schemas."""
        return self._reader.definition(Selection(selection.group, selection.kind), timeout)
