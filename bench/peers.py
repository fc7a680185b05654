"""What Holdfast is measured against. Each has a namespace of its own, and is seen to deny before it is timed."""

import base64
import sys

from bench import manifests
from bench.stage import Stage
from bench.timing import Action
from hack import ROOT, tools
from hack.host import cache, run
from hack.network import free_port
from webhook.api import names
from webhook.controller.policies.configuration import configuration_name
from webhook.kube.resources import WEBHOOK_CONFIGURATIONS, Resource
from webhook.meta.objects import Json

FLOOR = "Go webhook (the floor)"
OPA = "OPA as a webhook"

_OPA = tools.Bundle("opa", ("opa",), ())
_GROUP = WEBHOOK_CONFIGURATIONS.group
_POLICIES = Resource(_GROUP, "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy", False)
_BINDINGS = Resource(_GROUP, "v1", "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding", False)
_RULES = [{"operations": ["CREATE"], "apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"]}]


def no_admission(stage: Stage) -> Action:
    return stage.user.deploying(manifests.deployment(stage.namespace("none")))


def admission_policy(stage: Stage) -> Action:
    name = stage.namespace("admission-policy")
    validation = {"expression": "object.spec.replicas <= 10", "message": manifests.TOO_MANY, "reason": "Forbidden"}
    match = {"resourceRules": _RULES, "namespaceSelector": _only(name)}
    for resource, spec in (
        (_POLICIES, {"matchConstraints": match, "validations": [validation]}),
        (_BINDINGS, {"policyName": name, "validationActions": ["Deny"]}),
    ):
        about = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}}
        stage.admin.apply(resource, about | {"spec": spec})
        stage.callback(stage.admin.delete, resource, "", name)
    return stage.proven(name, _POLICIES.kind)


def floor(stage: Stage, name: str = "floor", *, conditions_of: str = "") -> Action:
    """With `conditions_of`, the API server first evaluates that policy's matchConditions, as it does for Holdfast."""
    program, port = cache() / "tools" / "floor", free_port()
    run([tools.path("go").resolve(), "build", "-o", program, ROOT / "bench/floor/main.go"])
    pair = stage.cluster.apiserver.authority.pair("serving")
    stage.run(name, program, f"127.0.0.1:{port}", pair.certificate, pair.key)
    model = conditions_of and stage.admin.get(WEBHOOK_CONFIGURATIONS, "", configuration_name(conditions_of))
    return _register(stage, name, port, model["webhooks"][0]["matchConditions"] if model else [])


def kopf_handler(stage: Stage) -> Action:
    port, pair = free_port(), stage.cluster.apiserver.authority.pair("serving")
    stage.run("kopf", sys.executable, "-m", "bench.kopf_handler", str(port), pair.certificate, pair.key)
    return _register(stage, "kopf", port, [])


def opa(stage: Stage) -> Action:
    """The engine inside Gatekeeper, without Gatekeeper's own work around it. It logs each request, as Holdfast does."""
    _OPA.install()
    port, pair = free_port(), stage.cluster.apiserver.authority.pair("serving")
    tls = f"--tls-cert-file={pair.certificate}", f"--tls-private-key-file={pair.key}"
    flags = "--server", "--skip-version-check", f"--addr=127.0.0.1:{port}", *tls
    # The API server speaks HTTP/1.1 to any Service, and would use HTTP/2 here only because this is loopback.
    http_1 = {"GODEBUG": "http2server=0"}
    stage.run("opa", _OPA.prefix / "bin/opa", "run", *flags, ROOT / "bench/replicas.rego", environment=http_1)
    return _register(stage, "opa", port, [], path="/")


def _register(stage: Stage, name: str, port: int, conditions: list[Json], path: str = "/judge") -> Action:
    authority = base64.b64encode(stage.cluster.apiserver.authority.own.certificate.read_bytes()).decode()
    entry = {
        "name": f"{name}.bench.example",
        "rules": _RULES,
        "namespaceSelector": _only(stage.namespace(name)),
        "matchConditions": conditions,
        "clientConfig": {"url": f"https://127.0.0.1:{port}{path}", "caBundle": authority},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    stage.admin.create(WEBHOOK_CONFIGURATIONS, {"metadata": {"name": name}, "webhooks": [entry]})
    return stage.proven(name, f"{name}.bench.example")


def _only(namespace: str) -> Json:
    return {"matchLabels": {names.NAMESPACE_NAME_LABEL: namespace}}
