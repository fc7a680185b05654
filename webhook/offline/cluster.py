"""A cluster made of files."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import replace

from webhook.api import names
from webhook.api.run import Target
from webhook.kube.errors import KindNotServed, ReadError, Unreachable
from webhook.kube.selection import Selection, refuse_cluster_scoped
from webhook.meta.labels import selects
from webhook.meta.objects import (
    CRD,
    NAMESPACE,
    GroupKind,
    Json,
    dig,
    kind_defined_by,
    kind_of,
    labels_of,
    name_of,
    namespace_of,
)
from webhook.offline.files import InputError
from webhook.offline.kinds import BUILT_IN, ServedKind, nearest_built_in


class OfflineCluster:
    """A Reader. It serves the built-in kinds, and any kind of which it has seen the CRD or an object.

    A remote cluster that is None cannot be reached. Of two objects with one name, the later wins.
    """

    def __init__(
        self,
        objects: Iterable[Json] = (),
        namespace: str = "default",
        clusters: Mapping[str, "OfflineCluster | None"] | None = None,
    ) -> None:
        self._namespace = namespace
        self._clusters = clusters or {}
        self._kinds = dict(BUILT_IN)
        self._objects: dict[GroupKind, dict[tuple[str, str], Json]] = {}
        self.add(objects)

    def add(self, objects: Iterable[Json]) -> None:
        objects = list(objects)
        self.learn_kinds(objects)
        for obj in objects:
            stored = self.as_stored(obj)
            self._objects.setdefault(kind_of(obj), {})[namespace_of(stored), name_of(stored)] = stored

    def as_stored(self, obj: Json) -> Json:
        return as_stored(obj, self.is_namespaced(obj), self._namespace)

    def remove(self, target: Target) -> None:
        self._objects.get((target.group, target.kind), {}).pop((target.namespace, target.name), None)

    def learn_kinds(self, objects: Iterable[Json]) -> None:
        for obj in objects:
            if kind_of(obj) == CRD:
                group, name = kind_defined_by(obj)
                self._kinds[str(group), str(name)] = _as_served(obj)
            kind = self._kinds.setdefault(kind_of(obj), ServedKind(frozenset(), None))
            if kind.namespaced is None and namespace_of(obj):
                self._kinds[kind_of(obj)] = replace(kind, namespaced=True)

    def is_namespaced(self, obj: Json) -> bool | None:
        kind = self._kinds.get(kind_of(obj))
        return kind.namespaced if kind else None

    def select(self, selection: Selection, timeout: float) -> list[Json]:
        if selection.cluster:
            return self._remote(selection.cluster.name).select(replace(selection, cluster=None), timeout)
        wanted = selection.group, selection.kind
        if (kind := self._kinds.get(wanted)) is None:
            raise KindNotServed(_not_served(*wanted))
        if kind.namespaced is False:
            refuse_cluster_scoped(selection)
        if selection.version and kind.versions and selection.version not in kind.versions:
            raise ReadError(f"{selection.kind} is not served in version {selection.version}")
        return [
            obj
            for (namespace, name), obj in sorted(self._objects.get(wanted, {}).items())
            # An object of a cluster-scoped kind is selected whatever the namespace, as in a cluster.
            if (not kind.namespaced or selection.namespace in ("", namespace))
            and selection.name in ("", name)
            and selects(selection.labels, labels_of(obj))
        ]

    def definition(self, selection: Selection, timeout: float) -> Json | None:
        if selection.cluster:
            return self._remote(selection.cluster.name).definition(replace(selection, cluster=None), timeout)
        crds = self._objects.get(CRD, {}).values()
        return next((crd for crd in crds if kind_defined_by(crd) == (selection.group, selection.kind)), None)

    def secret(self, namespace: str, name: str, timeout: float = 0) -> Mapping[str, bytes]:
        secret = self._objects.get(("", "Secret"), {}).get((namespace, name))
        if secret is None:
            raise ReadError("it is not in the state")
        try:
            return {key: base64.b64decode(value or "") for key, value in dig(secret, "data", default={}).items()}
        except ValueError:
            raise ReadError("its data is not base64") from None

    def _remote(self, name: str) -> "OfflineCluster":
        if name not in self._clusters:
            raise InputError(f"a check reads the cluster {name}, for which there is no state")
        if (state := self._clusters[name]) is None:
            raise Unreachable("the cluster cannot be reached")
        return state


def as_stored(obj: Json, namespaced: bool | None, namespace: str) -> Json:
    """A manifest as the API server would store it, but without the defaults of its kind."""
    metadata = {key: value for key, value in obj["metadata"].items() if value is not None}
    for field in metadata.keys() & {"labels", "annotations"}:
        metadata[field] = {key: value or "" for key, value in metadata[field].items()}
    if not metadata.get("name"):
        metadata["name"] = f"{metadata['generateName'][:58]}xxxxx"
    if namespaced:
        metadata["namespace"] = namespace_of(obj) or namespace
    elif namespaced is False:
        metadata.pop("namespace", None)
    if kind_of(obj) == NAMESPACE:
        metadata["labels"] = metadata.get("labels", {}) | {names.NAMESPACE_NAME_LABEL: metadata["name"]}
    stored = obj | {"metadata": metadata}
    if (obj["apiVersion"], obj["kind"]) == ("v1", "Secret") and (plain := stored.pop("stringData", None)):
        encoded = {key: base64.b64encode((text or "").encode()).decode() for key, text in plain.items()}
        stored["data"] = dig(obj, "data", default={}) | encoded
    return stored


def _as_served(crd: Json) -> ServedKind:
    versions = dig(crd, "spec", "versions")
    served = [entry for entry in versions if dig(entry, "served", default=True)] if isinstance(versions, list) else []
    return ServedKind(frozenset(str(dig(entry, "name")) for entry in served), dig(crd, "spec", "scope") != "Cluster")


def _not_served(group: str, kind: str) -> str:
    where = f"group {group}" if group else "the core group"
    meant = nearest_built_in(group, kind)
    hint = f'did you mean {meant[1]} in group "{meant[0]}"?' if meant else "if the cluster serves it, add its CRD"
    return f"the state has no kind {kind} in {where}; {hint}"
