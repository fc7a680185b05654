"""CustomResourceDefinitions, generated from the models."""

from pydantic import BaseModel

from webhook.api.approval import GateApproval
from webhook.api.names import GROUP, VERSION
from webhook.api.policy import Gate, GatePolicy
from webhook.api.result import GateResult
from webhook.api.run import GateRun
from webhook.api.schema import schema_of
from webhook.api.template import GateTemplate
from webhook.api.waiver import GateWaiver
from webhook.meta.objects import Json, dig

_READY = '.status.conditions[?(@.type=="Ready")]'


def definitions() -> list[Json]:
    return [
        _policies(GatePolicy, "gatepolicies", "Cluster"),
        _policies(Gate, "gates", "Namespaced"),
        _definition(GateTemplate, "gatetemplates", [])[0],
        _runs(),
        _results(),
        _waivers(),
        _approvals(),
    ]


def _structural(node: Json) -> Json:
    """Defaults move into the text: a stored default would outlive the release that chose it, and show as drift."""
    node = dict(node)
    default = node.pop("default", None)
    if default not in (None, "", 0):
        node["description"] += f" Default: {'true' if default is True else default}."
    extra = node.pop("additionalProperties", False)
    if extra is True:
        node["x-kubernetes-preserve-unknown-fields"] = True
    elif extra:
        node["additionalProperties"] = _structural(extra)
    if "properties" in node:
        node["properties"] = {name: _structural(child) for name, child in node["properties"].items()}
    if "items" in node:
        node["items"] = _structural(node["items"])
    return node


def _column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


def _definition(model: type[BaseModel], plural: str, columns: list[Json], scope: str = "Cluster") -> tuple[Json, Json]:
    """The definition, and the properties of its schema for the caller to refine."""
    source = schema_of(model)
    fields = {name: _structural(child) for name, child in source["properties"].items() if name in ("spec", "status")}
    properties = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}} | fields
    schema = {"type": "object", "description": source["description"], "required": ["spec"], "properties": properties}
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "additionalPrinterColumns": [*columns, _column("Age", ".metadata.creationTimestamp", "date")],
        "schema": {"openAPIV3Schema": schema},
    }
    if "status" in fields:
        version["subresources"] = {"status": {}}
    if dig(fields, "status", "properties", "conditions"):
        fields["status"]["properties"]["conditions"] |= {
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
        }
    kind = model.__name__
    names = {"kind": kind, "plural": plural, "singular": kind.lower(), "categories": ["holdfast"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {"group": GROUP, "scope": scope, "names": names, "versions": [version]},
    }, properties


def _policies(model: type[BaseModel], plural: str, scope: str) -> Json:
    columns = [
        _column("Action", ".spec.action"),
        _column("Ready", f"{_READY}.status"),
        _column("Reason", f"{_READY}.reason"),
        _column("Failed cluster", ".status.failedClusters[0].clusterRef.name"),
        _column("Message", f"{_READY}.message", wide=True),
    ]
    definition, properties = _definition(model, plural, columns, scope)
    # The name becomes a label value.
    properties["metadata"]["properties"] = {"name": {"type": "string", "maxLength": 63}}
    properties["spec"]["properties"]["action"]["default"] = "Deny"  # for its column
    # Until the controller has spoken, tools that follow kstatus must not take a new policy for a current one.
    properties["status"]["default"] = {"observedGeneration": -1}
    return definition


def _runs() -> Json:
    columns = [
        _column("Policy", ".spec.policy"),
        _column("Phase", ".spec.phase"),
        _column("Kind", ".spec.target.kind"),
        _column("Namespace", ".spec.target.namespace"),
        _column("Target", ".spec.target.name"),
        _column("Result", ".status.result"),
        _column("Message", ".status.message", wide=True),
    ]
    definition, properties = _definition(GateRun, "gateruns", columns)
    # Checks select runs and read these, so they are there from the first moment.
    properties["status"]["default"] = {"result": "Pending"}
    properties["status"]["required"] = ["result"]
    properties["status"]["properties"]["result"]["x-kubernetes-validations"] = [
        {"rule": "oldSelf in ['Pending', 'Running'] || self == oldSelf", "message": "a final result never changes"}
    ]
    return definition


def _results() -> Json:
    columns = [
        _column("Policy", ".spec.policy"),
        _column("Phase", ".spec.phase"),
        _column("Kind", ".spec.target.kind"),
        _column("Target", ".spec.target.name"),
        _column("Result", ".status.result"),
        _column("Message", ".status.message", wide=True),
    ]
    definition, properties = _definition(GateResult, "gateresults", columns, scope="Namespaced")
    # Whoever may ask for a rerun may patch a result, but must not make it speak for another object.
    properties["spec"]["x-kubernetes-validations"] = [{"rule": "self == oldSelf", "message": "it never changes"}]
    properties["status"]["default"] = {"result": "Pending"}
    return definition


def _approvals() -> Json:
    columns = [
        _column("Run", ".spec.run"),
        _column("Decision", ".spec.decision"),
        _column("User", ".spec.user.username"),
        _column("Reason", ".spec.reason"),
    ]
    definition, properties = _definition(GateApproval, "gateapprovals", columns)
    properties["spec"]["x-kubernetes-validations"] = [{"rule": "self == oldSelf", "message": "it never changes"}]
    return definition


def _waivers() -> Json:
    columns = [
        _column("Policy", ".spec.policy"),
        _column("Expires", ".spec.expiresAt"),
        _column("Reason", ".spec.reason"),
        _column("Created by", ".spec.createdBy", wide=True),
    ]
    return _definition(GateWaiver, "gatewaivers", columns)[0]
