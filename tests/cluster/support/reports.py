"""Stands in for the OpenReports CRDs."""

from tests.cluster.support.manifests import manifest
from tests.unit.offline.openreports import SCHEMA


def install_report_definitions(kubectl):
    for kind, scope in (("Report", "Namespaced"), ("ClusterReport", "Cluster")):
        plural = f"{kind.lower()}s"
        version = {"name": "v1alpha1", "served": True, "storage": True}
        version["schema"] = {"openAPIV3Schema": _structural(SCHEMA)}
        names = {"kind": kind, "plural": plural}
        spec = {"group": "openreports.io", "scope": scope, "names": names, "versions": [version]}
        name = f"{plural}.openreports.io"
        kubectl.apply(manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, name, spec=spec))
        kubectl("wait", f"crd/{name}", "--for=condition=Established")


def _structural(node):
    """A CRD refuses unknown fields without being told to."""
    if not isinstance(node, dict):
        return node
    return {key: _structural(value) for key, value in node.items() if value is not False}
