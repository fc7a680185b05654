"""The parts of a ValidatingWebhookConfiguration.

Every default is written out, so that what should exist can be compared with what the API server stores.
"""

import base64
from dataclasses import dataclass

from webhook.admission import routes
from webhook.api import names
from webhook.controller.settings import ControllerSettings
from webhook.meta.labels import Selector
from webhook.meta.objects import Json

# Without it, AKS exempts every namespace with a `control-plane` or `kubernetes.azure.com/managedby` label.
# https://learn.microsoft.com/azure/aks/faq#can-admission-controller-webhooks-impact-kube-system-and-internal-aks-namespaces
AKS_OPT_OUT = "admissions.enforcer/disabled"
_MAX_TIMEOUT = 30


@dataclass(frozen=True, slots=True)
class ClientConfig:
    """How the API server reaches and trusts the webhook."""

    settings: ControllerSettings
    ca_bundle: bytes
    token: str

    def for_route(self, route: str, **values: object) -> Json:
        path = routes.path(route, token=self.token, **values)
        service = {"namespace": self.settings.system_namespace, "name": names.WEBHOOK, "port": 443, "path": path}
        where = {"url": self.settings.url + path} if self.settings.url else {"service": service}
        return where | {"caBundle": base64.b64encode(self.ca_bundle).decode()}


def new_configuration(name: str, webhooks: list[Json]) -> Json:
    metadata = {"name": name, "labels": {names.MANAGED_BY_LABEL: names.MANAGER}, "annotations": {AKS_OPT_OUT: "true"}}
    return {"metadata": metadata, "webhooks": webhooks}


def new_webhook(
    name: str,
    rules: list[Json],
    *,
    failure_policy: str = "Fail",
    namespaces: Selector = (),
    objects: Selector = (),
    conditions: list[Json] | None = None,
) -> Json:
    return {
        "name": name,
        "rules": rules,
        "failurePolicy": failure_policy,
        "matchPolicy": "Equivalent",
        "namespaceSelector": _selector(namespaces),
        "objectSelector": _selector(objects),
        "sideEffects": "NoneOnDryRun",
        "timeoutSeconds": _MAX_TIMEOUT,
        "admissionReviewVersions": ["v1"],
    } | ({"matchConditions": conditions} if conditions else {})


def new_rule(group: str, resources: list[str], operations: list[str], *, version: str = "*") -> Json:
    return {
        "operations": operations,
        "apiGroups": [group],
        "apiVersions": [version],
        "resources": resources,
        "scope": "*",
    }


def _selector(selector: Selector) -> Json:
    terms = [
        {"key": term.key, "operator": term.operator} | ({"values": list(term.values)} if term.values else {})
        for term in selector
    ]
    return {"matchExpressions": terms} if terms else {}
