"""The revision: what a person meant an object to be, without what the server keeps or assigns."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from webhook.api.names import NAMESPACE_NAME_LABEL
from webhook.api.run import Change
from webhook.checks.redaction import is_secret
from webhook.meta.digest import digest
from webhook.meta.objects import JOB, NAMESPACE, POD, GroupKind, Json, dig, generated_prefix, kind_of

Pointer = tuple[str, ...]

REPLICAS: Pointer = ("spec", "replicas")

_OUTSIDE = ("apiVersion", "kind", "metadata", "status")
_PER_ATTEMPT_METADATA = ("managedFields", "resourceVersion")
_TOKEN_VOLUME = re.compile(r"kube-api-access-[a-z0-9]{5}")
_MAX_PARTS = 256
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_TOKEN_COMPANIONS = {"configMap", "downwardAPI", "clusterTrustBundle"}
_JOB_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_JOB_NAME_LABELS = ("job-name", "batch.kubernetes.io/job-name")


def parse_pointer(text: str) -> Pointer:
    if not text.startswith("/") or re.search(r"~(?![01])", text):
        raise ValueError("must be a JSON Pointer, such as /spec/replicas; write ~1 for a slash in a key")
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in text.split("/")[1:])


def format_pointer(pointer: Pointer) -> str:
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in pointer)


class Revisions:
    def __init__(self, ignored: Sequence[Pointer], included: Sequence[Pointer]) -> None:
        # Last first, so that taking an item out of a list does not move the next one to be ignored.
        self.ignored: Sequence[Pointer] = sorted(
            set(ignored), key=lambda pointer: [(len(step), step) for step in pointer], reverse=True
        )
        self.included = included

    def differ(self, old: Json, new: Json) -> bool:
        """Compares assigned fields too: an update keeps them, so if one differs, someone chose to change it."""
        return digest(self._content(old)) != digest(self._content(new))

    def of(self, obj: Json) -> str:
        return digest(self._content(_without_assigned(obj, None)))

    def of_rollout(self, obj: Json) -> str:
        """Also without `spec.replicas`, so that scaling is not a new rollout and does not spoil a rollback."""
        return self.of(_without(obj, [REPLICAS]))

    def without_replicas(self, obj: Json, replicas: Pointer) -> str:
        return self.of(obj if resolve(obj, replicas) is None else _without(obj, [replicas]))

    def change(self, stored: Json | None, new: Json | None, replicas: Pointer) -> Change:
        """From the stored object to the new one. There is no stored one for a create, and no new one for a delete."""
        base, content = (self.without_replicas(obj, replicas) if obj else "" for obj in (stored, new))
        count = resolve(new and _without(new, self.ignored), replicas)
        count = count if isinstance(count, int) else None
        scales = count is not None and count != resolve(stored, replicas)
        return Change(
            digest=digest(base, content),
            base=base,
            replicas_path=format_pointer(replicas),
            replicas=count,
            scales=scales,
        )

    def has_moved(self, change: Change, obj: Json) -> bool:
        """Whether a stored object is no longer the one that the change starts from."""
        replicas = parse_pointer(change.replicas_path)
        only_scales = change.scales and change.digest == digest(change.base, change.base)
        return self.without_replicas(obj, replicas) != change.base or (
            only_scales and resolve(obj, replicas) == change.replicas
        )

    def parts(self, obj: Json) -> dict[str, str]:
        """A short digest of each part of the revision, by JSON Pointer, as fine as a bounded number allows."""
        body, included = self._content(_without_assigned(obj, None))
        parts: dict[Pointer, Any] = {(key,): value for key, value in body.items()}
        # A short digest of one key of a Secret would help to guess its value.
        while not is_secret(obj) and (finer := _split(parts)) != parts and len(finer) <= _MAX_PARTS:
            parts = finer
        parts.update(zip(self.included, included, strict=True))
        return {format_pointer(pointer): digest(value)[:6] for pointer, value in parts.items()}

    def content(self, obj: Json) -> Json:
        """What the revision is a digest of, with each included field under its JSON Pointer."""
        body, included = self._content(_without_assigned(obj, None))
        found = zip(map(format_pointer, self.included), included, strict=True)
        return body | {pointer: value for pointer, value in found if value is not None}

    def _content(self, obj: Json) -> tuple[Json, list[Any]]:
        obj = _without(obj, self.ignored)
        body = {key: value for key, value in obj.items() if key not in _OUTSIDE}
        return body, [resolve(obj, pointer) for pointer in self.included]


def _split(parts: dict[Pointer, Any]) -> dict[Pointer, Any]:
    finer = {}
    for pointer, value in parts.items():
        if value and isinstance(value, dict | list):
            children = value.items() if isinstance(value, dict) else enumerate(value)
            finer.update({(*pointer, str(step)): child for step, child in children})
        else:
            finer[pointer] = value
    return finer


def with_fixed_replicas(obj: Json, replicas: Pointer) -> Json:
    """The object with constants for what an autoscaler changes: its replica count and its generation."""
    if resolve(obj, replicas) is None:
        return obj
    return _put(_put(obj, replicas, 1), ("metadata", "generation"), 1)


def _put(obj: Json, pointer: Pointer, value: object) -> Json:
    step, rest = pointer[0], pointer[1:]
    return obj | {step: _put(obj[step], rest, value) if rest else value}


def stable(obj: Json, old: Json | None, *, creating: bool) -> Json:
    """The object without whatever would differ if the client sent the same request again."""
    if creating or old is not None:
        obj = _without_assigned(obj, old)
    dropped = (*_PER_ATTEMPT_METADATA, *(("uid", "creationTimestamp") if creating else ()))
    metadata = {key: value for key, value in obj.get("metadata", {}).items() if key not in dropped}
    if creating and (prefix := generated_prefix(obj)):
        metadata["name"] = prefix
    return obj | {"metadata": metadata}


def _without_assigned(obj: Json, old: Json | None) -> Json:
    find = _ASSIGNED.get(kind_of(obj))
    if find is None:
        return obj
    # Last first, so that taking an item out of a list does not move the others.
    return _without(obj, [at for at in reversed(list(find(obj))) if resolve(old, at) != resolve(obj, at)])


def _assigned_in_service(service: Json) -> Iterable[Pointer]:
    if dig(service, "spec", "clusterIP") != "None":  # headless is a choice
        yield from (("spec", "clusterIP"), ("spec", "clusterIPs"))
    yield ("spec", "healthCheckNodePort")
    for index, _ in enumerate(_items(service, "spec", "ports")):
        yield ("spec", "ports", str(index), "nodePort")


def _assigned_in_pod(pod: Json) -> Iterable[Pointer]:
    # By shape too, or a volume could hide from the revision by taking such a name.
    for index, volume in enumerate(_items(pod, "spec", "volumes")):
        if _TOKEN_VOLUME.fullmatch(str(dig(volume, "name"))) and _is_token_projection(volume):
            yield ("spec", "volumes", str(index))
            for field in ("initContainers", "containers"):
                for at, container in enumerate(_items(pod, "spec", field)):
                    for position, mount in enumerate(_items(container, "volumeMounts")):
                        if (dig(mount, "name"), dig(mount, "mountPath")) == (volume["name"], _TOKEN_PATH):
                            yield ("spec", field, str(at), "volumeMounts", str(position))
            return


def _is_token_projection(volume: Json) -> bool:
    kinds = [kind for source in _items(volume, "projected", "sources") if isinstance(source, dict) for kind in source]
    # OpenShift adds a ConfigMap with its service CA. A Secret among the sources is somebody's choice.
    return kinds[:1] == ["serviceAccountToken"] and set(kinds[1:]) <= _TOKEN_COMPANIONS


def _assigned_in_job(job: Json) -> Iterable[Pointer]:
    for label in (*_JOB_UID_LABELS, *(_JOB_NAME_LABELS if generated_prefix(job) else ())):
        yield ("metadata", "labels", label)
        yield ("spec", "selector", "matchLabels", label)
        yield ("spec", "template", "metadata", "labels", label)


def _assigned_in_namespace(namespace: Json) -> Iterable[Pointer]:
    if generated_prefix(namespace):
        yield ("metadata", "labels", NAMESPACE_NAME_LABEL)


_ASSIGNED: dict[GroupKind, Callable[[Json], Iterable[Pointer]]] = {
    ("", "Service"): _assigned_in_service,
    NAMESPACE: _assigned_in_namespace,
    POD: _assigned_in_pod,
    JOB: _assigned_in_job,
}


def _items(value: Any, *path: str) -> list[Any]:
    """Offline, no API server has checked that a list is a list."""
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def _index(items: list[Any], step: str) -> int | None:
    return int(step) if step.isascii() and step.isdigit() and int(step) < len(items) else None


def resolve(value: Any, pointer: Pointer) -> Any:
    for step in pointer:
        if isinstance(value, list):
            value = None if (index := _index(value, step)) is None else value[index]
        else:
            value = dig(value, step)
    return value


def _without(obj: Json, pointers: Iterable[Pointer]) -> Json:
    for pointer in pointers:
        obj = _remove(obj, pointer)
    return obj


def _remove(value: Any, pointer: Pointer) -> Any:
    """Copies only what is on the way. A map that is left empty goes too, as it would if the field were never set."""
    step, rest = pointer[0], pointer[1:]
    if isinstance(value, dict) and step in value:
        inner = _remove(value[step], rest) if rest else {}
        return {key: each for key, each in value.items() if key != step} | ({} if inner == {} else {step: inner})
    if isinstance(value, list) and (index := _index(value, step)) is not None:
        return [*value[:index], *([_remove(value[index], rest)] if rest else []), *value[index + 1 :]]
    return value
