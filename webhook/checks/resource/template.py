"""A `resourceCheck`'s manifest, filled in for one target, and the object that is made of it."""

import re

from webhook.api import names
from webhook.api.resource import ResourceRecord
from webhook.api.run import GateRun
from webhook.checks import creating
from webhook.checks.context import Variables
from webhook.checks.location import Location
from webhook.checks.redaction import redact
from webhook.checks.shape import KIND_PATTERN
from webhook.kube.resources import WEBHOOK_CONFIGURATIONS
from webhook.languages.cel import TreeTemplate
from webhook.meta.objects import Json, dig, kind_of, own_namespace

_TYPE_FIELDS = {
    "apiVersion": (r"([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z][a-z0-9]*", "snapshot.storage.k8s.io/v1"),
    "kind": (KIND_PATTERN, "VolumeSnapshot"),
}
_TEXTS = ("name", "generateName", "namespace")
_MAPS = {"labels": creating.check_labels, "annotations": creating.check_annotations}


class ManifestTemplate:
    def __init__(self, manifest: Json, location: Location) -> None:
        _check_type(manifest, location)
        self.group, self.kind = kind_of(manifest)
        self.version = str(manifest.get("apiVersion")).rpartition("/")[2]
        at = location.at("metadata")
        metadata = _usable_metadata(dig(manifest, "metadata", default={}), at)
        self.namespace = creating.NamespaceTemplate(metadata.pop("namespace", ""), "its namespace", at.at("namespace"))
        rest = manifest | {"metadata": metadata}
        self._tree = location.compile(TreeTemplate, rest, location.scope, creating.template_kind)

    def fill(self, variables: Variables) -> Json:
        """It has a namespace even if its kind is cluster-scoped, which only the cluster knows.

        Raises EvaluationError.
        """
        assert self._tree, "a policy with problems is never run"
        manifest: Json = self._tree.fill(redact(variables))
        manifest["metadata"]["namespace"] = self.namespace_for(variables)
        return manifest

    def namespace_for(self, variables: Variables) -> str:
        """Raises EvaluationError."""
        return self.namespace.fill(redact(variables)) or own_namespace(variables["target"])


def name_stem(manifest: Json) -> str:
    return str(dig(manifest, "metadata", "generateName") or dig(manifest, "metadata", "name", default=""))


def for_run(manifest: Json, run: GateRun, record: ResourceRecord) -> Json:
    """A filled manifest, named and marked as the run's. Nothing owns one that is kept, or it would go with its run."""
    written = manifest["metadata"]
    metadata = {
        "namespace": record.namespace,
        "name": record.name,
        "labels": written.get("labels", {}) | creating.labels_for(run),
        "annotations": written.get("annotations"),
        "ownerReferences": None if record.keep else [creating.owner_reference(run)],
    }
    return manifest | {"metadata": {field: value for field, value in metadata.items() if value}}


def _check_type(manifest: Json, location: Location) -> None:
    for field, (pattern, example) in _TYPE_FIELDS.items():
        if not (isinstance(value := manifest.get(field), str) and re.fullmatch(pattern, value)):
            location.at(field).report(f"must be written out, such as {example}")
    # The controller has the right to create some of these for its own work, which is not for lending.
    if kind_of(manifest)[0] == names.GROUP or kind_of(manifest) == WEBHOOK_CONFIGURATIONS.group_kind:
        location.at("kind").report("a check cannot create what Holdfast itself works with")


def _usable_metadata(metadata: object, location: Location) -> Json:
    """Returns the fields that may be set and have the right type, and reports the others."""
    if not isinstance(metadata, dict):
        location.report("must be a map")
        return {}
    usable: Json = {}
    for field, value in metadata.items():
        at = location.at(field)
        if value is None:
            continue
        if field not in (*_TEXTS, *_MAPS):
            at.report(f"cannot be set: only {', '.join((*_TEXTS, *_MAPS))} can")
        elif field in _TEXTS and not isinstance(value, str):
            at.report("must be a string")
        elif field in _MAPS and not (isinstance(value, dict) and all(isinstance(it, str) for it in value.values())):
            at.report("must be a map of strings")
        else:
            usable[field] = value
    for field, check in _MAPS.items():
        check(usable.get(field, {}), location.at(field))
    for key in filter(creating.is_reserved, usable.get("labels", ())):
        location.at("labels", key).report("is for Holdfast to set")
    return usable
