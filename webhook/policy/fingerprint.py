"""Lets someone who cannot read the policy tell whether an object is still as the controller saw it."""

from webhook.meta.digest import digest
from webhook.meta.objects import Json, resource_version_of

_CHANGED_BY_STATUS = ("resourceVersion", "managedFields")


def fingerprint_of(obj: Json) -> str:
    """It covers whatever a policy can count in its revision. A workload's stays the same while its status changes."""
    # Without a generation, a digest would not tell that it was changed and changed back. A Secret has no status, and
    # a digest would help to guess its data.
    if "status" not in obj or "generation" not in obj["metadata"]:
        return str(resource_version_of(obj))
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _CHANGED_BY_STATUS}
    return digest(obj | {"metadata": metadata, "status": None})[:16]
