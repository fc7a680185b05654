"""What is deployed, what is selected, and the checks that judge them."""

from webhook.kube.resources import CRDS, POLICIES, Resource
from webhook.meta.objects import Json

DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")
# As intricate as a workload, but no controller acts on one, so thousands cost the cluster nothing while they lie there.
TEMPLATES = Resource("", "v1", "podtemplates", "PodTemplate")
WIDGETS = Resource("bench.example", "v1", "widgets", "Widget")

TOO_MANY = "too many replicas"
NOT_READY = "a template is not ready"
STOCK = "stock"
"""The prefix of the namespaces that hold the objects to select."""

CEL_CHECK: Json = {"name": "cel", "require": [{"rule": "target.spec.replicas <= 10", "message": TOO_MANY}]}
LUA_CHECK: Json = {
    "name": "lua",
    "script": f"function evaluate() return {{healthy = obj.spec.replicas <= 10, message = '{TOO_MANY}'}} end",
}


def selecting_check(count: int, *, cached: bool = False, rule: str = "resource.metadata.labels.ready == 'yes'") -> Json:
    check = {"name": "stock", "kind": TEMPLATES.kind, "namespace": f"{STOCK}-{count}"}
    return check | {"require": [{"rule": rule, "message": NOT_READY}]} | ({"cached": True} if cached else {})


def policy(resource: Resource, check: Json) -> Json:
    """For the commands that take a policy from a file."""
    spec = {"match": {"resources": [{"group": resource.group, "kind": resource.kind}]}, "preDeployChecks": [check]}
    return {"apiVersion": POLICIES.api_version, "kind": POLICIES.kind, "metadata": {"name": "bench"}, "spec": spec}


def deployment(namespace: str, *, replicas: int = 0, name: str = "web", kilobytes: int = 2) -> Json:
    spec: Json = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": _pod(name, 12)}
    spec["template"]["spec"]["containers"][0]["args"] += [f"--flag={at:040}" for at in range(20 * (kilobytes - 2))]
    metadata = {"name": name, "namespace": namespace, "labels": {"app": name}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def template(namespace: str, number: int) -> Json:
    """5 KB as it is stored."""
    metadata = {"name": f"item-{number}", "namespace": namespace, "labels": {"ready": "yes"}}
    return {"apiVersion": "v1", "kind": TEMPLATES.kind, "metadata": metadata, "template": _pod(f"item-{number}", 16)}


def widget_definition() -> Json:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": WIDGETS.group,
        "scope": "Namespaced",
        "names": {"kind": WIDGETS.kind, "plural": WIDGETS.plural},
        "versions": [{"name": WIDGETS.version, "served": True, "storage": True, "schema": schema}],
    }
    metadata = {"name": f"{WIDGETS.plural}.{WIDGETS.group}"}
    return {"apiVersion": CRDS.api_version, "kind": CRDS.kind, "metadata": metadata, "spec": spec}


def _pod(name: str, variables: int) -> Json:
    probe = {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10, "failureThreshold": 3}
    container = {
        "name": "main",
        "image": f"registry.example/shop/{name}:1.42.0",
        "args": ["serve", "--port=8080", "--log-format=json", "--config=/etc/shop/config.yaml"],
        "ports": [{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}],
        "env": [{"name": f"SETTING_{at}", "value": f"https://service-{at}.shop.svc:8443"} for at in range(variables)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "readinessProbe": probe,
        "livenessProbe": probe,
        "securityContext": {"runAsNonRoot": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/shop", "readOnly": True}],
    }
    spec = {"containers": [container], "volumes": [{"name": "config", "configMap": {"name": name}}]}
    return {"metadata": {"labels": {"app": name}}, "spec": spec}
