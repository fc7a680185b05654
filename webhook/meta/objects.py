"""Kubernetes objects as plain JSON. Client models cost sixteen times as much to build, and reject partial objects."""

from typing import Any

Json = dict[str, Any]
GroupKind = tuple[str, str]
"""Kinds are compared with their group, because names repeat: Azure's operator has a Namespace of its own."""

NAMESPACE: GroupKind = ("", "Namespace")
POD: GroupKind = ("", "Pod")
CLAIM: GroupKind = ("", "PersistentVolumeClaim")
JOB: GroupKind = ("batch", "Job")
CRD: GroupKind = ("apiextensions.k8s.io", "CustomResourceDefinition")

_GENERATED_SUFFIX = 5
_MAX_GENERATED_PREFIX = 58


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at `path`, or `default` if a step is missing, null or not a map."""
    for key in path:
        if not isinstance(value, dict):
            return default
        value = value.get(key)
    return default if value is None else value


def group_of(obj: Json) -> str:
    return str(obj.get("apiVersion", "")).rpartition("/")[0]


def api_version_of(obj: Json) -> str:
    """Without its group."""
    return str(obj.get("apiVersion", "")).rpartition("/")[2]


def kind_of(obj: Json) -> GroupKind:
    return group_of(obj), str(obj.get("kind", ""))


def kind_defined_by(definition: Json) -> GroupKind:
    return dig(definition, "spec", "group"), dig(definition, "spec", "names", "kind")


def name_of(obj: Json) -> str:
    return str(dig(obj, "metadata", "name", default=""))


def namespace_of(obj: Json) -> str:
    return str(dig(obj, "metadata", "namespace", default=""))


def uid_of(obj: Json) -> str:
    return str(dig(obj, "metadata", "uid", default=""))


def labels_of(obj: Json) -> dict[str, str]:
    labels: dict[str, str] = dig(obj, "metadata", "labels", default={})
    return labels


def resource_version_of(obj: Json) -> int:
    """Its resourceVersion, or 0. Those of one kind of object can be compared."""
    version = str(dig(obj, "metadata", "resourceVersion", default=""))
    return int(version) if version.isdigit() else 0


def controller_of(obj: Json) -> Json:
    """The owner reference that is its controller, or an empty one."""
    return next((owner for owner in dig(obj, "metadata", "ownerReferences", default=()) if owner.get("controller")), {})


def is_terminating(obj: Json) -> bool:
    return dig(obj, "metadata", "deletionTimestamp") is not None


def find_condition(obj: Json, condition_type: str) -> Json | None:
    conditions = dig(obj, "status", "conditions")
    if not isinstance(conditions, list):
        return None
    return next((condition for condition in conditions if dig(condition, "type") == condition_type), None)


def generated_prefix(obj: Json) -> str:
    """The `generateName` that the object's name came from, if it did."""
    prefix, name = str(dig(obj, "metadata", "generateName", default="")), name_of(obj)
    generated = not name or name[:-_GENERATED_SUFFIX] == prefix[:_MAX_GENERATED_PREFIX]
    return prefix if generated else ""


def qualified(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def describe(obj: Json) -> str:
    """An object as messages name it: `Deployment shop/web`."""
    return f"{obj.get('kind', 'object')} {qualified(namespace_of(obj), name_of(obj))}"


def own_namespace(obj: Json) -> str:
    """A Namespace counts as being in itself."""
    return name_of(obj) if kind_of(obj) == NAMESPACE else namespace_of(obj)


def may_be_custom(group: str) -> bool:
    """The API server refuses a CustomResourceDefinition whose group has no dot."""
    return "." in group
