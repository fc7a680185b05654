"""Who may do what with Holdfast's kinds. `holdfast run` applies this, and the chart's copy is made from it."""

from webhook.admission import match_conditions
from webhook.api import names
from webhook.controller.policies import disable
from webhook.kube.resources import (
    APPROVALS,
    CLUSTER_ROLES,
    GATES,
    JOBS,
    LEASES,
    NAMESPACES,
    POLICIES,
    RESULTS,
    RUNS,
    TEMPLATES,
    WAIVERS,
    WEBHOOK_CONFIGURATIONS,
    Resource,
)
from webhook.meta.objects import Json

_RBAC, _ADMISSION = "rbac.authorization.k8s.io", WEBHOOK_CONFIGURATIONS.group
_CLUSTER_ROLE_BINDINGS = Resource(_RBAC, "v1", "clusterrolebindings", "ClusterRoleBinding", namespaced=False)
_ADMISSION_POLICIES = Resource(
    _ADMISSION, "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy", namespaced=False
)
_ADMISSION_POLICY_BINDINGS = Resource(
    _ADMISSION, "v1", "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding", namespaced=False
)

_READ = ["get", "list", "watch"]
_WRITE = ["create", "update", "patch", "delete", "deletecollection"]
_AGGREGATE_TO = f"{_RBAC}/aggregate-to-"


def always() -> list[Json]:
    roles = [*_for_admins(), *_for_built_in_roles(), *_for_the_gate_account()]
    return [*roles, *_while_disabled(), *_for_approvers(), *_for_waivers()]


def with_teams() -> list[Json]:
    """GateTemplates are cluster-scoped, so no RoleBinding can let a team read them."""
    return _for_everyone("holdfast-read-templates", _rule(_READ, TEMPLATES))


def _for_everyone(name: str, rule: Json) -> list[Json]:
    everyone = {"apiGroup": _RBAC, "kind": "Group", "name": "system:authenticated"}
    role = {"apiGroup": _RBAC, "kind": CLUSTER_ROLES.kind, "name": name}
    return [
        _object(CLUSTER_ROLES, name, rules=[rule]),
        _object(_CLUSTER_ROLE_BINDINGS, name, roleRef=role, subjects=[everyone]),
    ]


def resource_of(obj: Json) -> Resource:
    known = (CLUSTER_ROLES, _CLUSTER_ROLE_BINDINGS, _ADMISSION_POLICIES, _ADMISSION_POLICY_BINDINGS)
    return next(resource for resource in known if resource.kind == obj["kind"])


def _for_admins() -> list[Json]:
    view = [
        _rule(_READ, POLICIES, RUNS, WAIVERS, GATES, TEMPLATES, RESULTS, APPROVALS),
        # For `holdfast wait`, when a policy has a namespaceSelector.
        _rule(["get"], NAMESPACES),
        # Whether a controller leads.
        _rule(["get"], LEASES) | {"resourceNames": [names.CONTROLLER]},
        # Whether `holdfast disable` is in effect. The other configurations hold the token.
        _rule(_READ, WEBHOOK_CONFIGURATIONS) | {"resourceNames": [disable.SWITCH]},
    ]
    edit = [
        _rule(_WRITE, POLICIES, WAIVERS, GATES, TEMPLATES),
        _rule(["create", "patch", "delete", "deletecollection"], RUNS),
    ]
    return [
        _object(CLUSTER_ROLES, "holdfast-view", rules=view),
        _object(CLUSTER_ROLES, "holdfast-waive", rules=[*view, _rule(["create", "delete"], WAIVERS)]),
        # As powerful as cluster-admin: a policy can run a Job as any ServiceAccount.
        _object(CLUSTER_ROLES, "holdfast-edit", rules=[*view, *edit]),
    ]


def _for_built_in_roles() -> list[Json]:
    """Kubernetes itself gives `edit` what `view` has, and `admin` what `edit` has."""
    rules = {"view": _rule(_READ, GATES, RESULTS), "edit": _rule(["patch"], RESULTS), "admin": _rule(_WRITE, GATES)}
    return [
        _object(CLUSTER_ROLES, f"holdfast-aggregate-to-{role}", labels={_AGGREGATE_TO + role: "true"}, rules=[rule])
        for role, rule in rules.items()
    ]


def _for_the_gate_account() -> list[Json]:
    """It gathers what `view` does, so on any cluster it is a subset of `admin`, who may therefore bind it."""
    own = {f"{names.GROUP}/aggregate-to-gate": "true"}
    selectors = [{"matchLabels": {f"{_AGGREGATE_TO}view": "true"}}, {"matchLabels": own}]
    return [
        _object(CLUSTER_ROLES, names.GATE_ACCOUNT, aggregationRule={"clusterRoleSelectors": selectors}),
        _object(CLUSTER_ROLES, "holdfast-gate-jobs", labels=own, rules=[_rule(["create", "delete"], JOBS)]),
    ]


def _while_disabled() -> list[Json]:
    """`holdfast disable` also removes the webhook that judges a Gate's author, so the API server stands in for it."""
    name = f"gates-while-disabled.{names.GROUP}"
    is_admin = f"authorizer.group('{POLICIES.group}').resource('{POLICIES.plural}').check('create').allowed()"
    message = "Holdfast is disabled and cannot judge this Gate. Try again once an admin has run: holdfast enable"
    policy = {
        "failurePolicy": "Fail",
        "paramKind": {"apiVersion": WEBHOOK_CONFIGURATIONS.api_version, "kind": WEBHOOK_CONFIGURATIONS.kind},
        "matchConstraints": _constraints(GATES, ["CREATE", "UPDATE"]),
        "matchConditions": match_conditions.for_gate_writes(),
        "validations": [{"expression": is_admin, "message": message, "reason": "Forbidden"}],
    }
    switch = {"name": disable.SWITCH, "parameterNotFoundAction": "Allow"}
    binding = {"policyName": name, "paramRef": switch, "validationActions": ["Deny"]}
    return [_object(_ADMISSION_POLICIES, name, spec=policy), _object(_ADMISSION_POLICY_BINDINGS, name, spec=binding)]


def _for_approvers() -> list[Json]:
    """Anyone may answer, but only as themselves. The API server sees to that, so it holds without Holdfast."""
    name = f"approvers.{names.GROUP}"
    rules = {
        "object.spec.user.username == request.userInfo.username": "spec.user.username must be your own name",
        "object.spec.user.?groups.orValue([]).all(group, group in request.userInfo.groups)": (
            "spec.user.groups must list only groups that you are in"
        ),
        # One could then not be pruned, or would go when its author chose.
        "!has(object.metadata.finalizers) && !has(object.metadata.ownerReferences)": (
            "a GateApproval has no finalizers and no owners"
        ),
    }
    # The right comes last, so that it is never there without its limit.
    return [
        *_enforced(name, _constraints(APPROVALS, ["CREATE"]), rules),
        *_for_everyone("holdfast-approve", _rule(["create"], APPROVALS)),
    ]


def _for_waivers() -> list[Json]:
    """The record believes `createdBy`, so it must hold while Holdfast is down or disabled too."""
    rules = {
        "oldObject != null || object.spec.?createdBy.orValue(request.userInfo.username) == request.userInfo.username": (
            "spec.createdBy must be your own name, as `kubectl auth whoami` shows it"
        ),
        "oldObject == null || object.spec.?createdBy.orValue('') == oldObject.spec.?createdBy.orValue('')": (
            "spec.createdBy never changes"
        ),
    }
    return _enforced(f"waivers.{names.GROUP}", _constraints(WAIVERS, ["CREATE", "UPDATE"]), rules)


def _enforced(name: str, constraints: Json, rules: dict[str, str]) -> list[Json]:
    """`rules` has the message for each expression."""
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": constraints,
        "validations": [{"expression": rule, "message": text, "reason": "Forbidden"} for rule, text in rules.items()],
    }
    return [
        _object(_ADMISSION_POLICIES, name, spec=policy),
        _object(_ADMISSION_POLICY_BINDINGS, name, spec={"policyName": name, "validationActions": ["Deny"]}),
    ]


def _constraints(resource: Resource, operations: list[str]) -> Json:
    """The defaults are written out, or GitOps tools would show them as drift."""
    rule = {"apiGroups": [resource.group], "apiVersions": ["*"], "resources": [resource.plural]}
    return {
        "matchPolicy": "Equivalent",
        "namespaceSelector": {},
        "objectSelector": {},
        "resourceRules": [rule | {"operations": operations, "scope": "*"}],
    }


def _object(resource: Resource, name: str, *, labels: Json | None = None, **fields: object) -> Json:
    metadata = {"name": name} | ({"labels": labels} if labels else {})
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, **fields}


def _rule(verbs: list[str], *resources: Resource) -> Json:
    """The resources must be of one group."""
    return {"apiGroups": [resources[0].group], "resources": [resource.plural for resource in resources], "verbs": verbs}
