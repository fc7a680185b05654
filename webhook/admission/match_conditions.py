"""CEL for the API server, so that what needs no gate never reaches the webhook, and works while it is down.

An expression that fails to evaluate denies the request or skips the gate. So each guards every field that can be
absent, and none reads `request.name`, which a collection delete leaves out, to tell which object is meant.
"""

import json
from collections.abc import Iterable

from webhook.api import names
from webhook.api.run import Phase
from webhook.kube.resources import GATES, POLICIES, RESULTS
from webhook.meta.labels import Requirement, Selector, equal
from webhook.meta.objects import NAMESPACE, POD, GroupKind, Json, may_be_custom
from webhook.policy import identities
from webhook.policy.compiled import Policy

# The API server refuses an expression that has more characters.
# https://github.com/google/cel-go/blob/v0.26.0/parser/parser.go
MAX_LENGTH = 100_000
_LONGEST_LABEL = "x" * 63

_USER = "request.userInfo.username"
_USER_OR_NOBODY = "request.userInfo.?username.orValue('')"
_NAME = "(request.operation == 'CREATE' ? object : oldObject).metadata.name"
_CONTENT_CHANGED = (
    "object.exists(k, !(k in ['metadata', 'status']) && (!(k in oldObject) || object[k] != oldObject[k]))"
    " || oldObject.exists(k, k != 'status' && !(k in object))"
)
_TO_MAIN_RESOURCE = "request.?subResource.orValue('') == ''"
_WAS_CONVERTED = "request.?requestKind.version.orValue(request.kind.version) != request.kind.version"
_NOT_TERMINATING = "request.operation == 'CREATE' || !has(oldObject.metadata.deletionTimestamp)"
# Without credentials of its own, the namespace controller is known by deleting whole collections.
_DELETES_AS_CONTROLLER_MANAGER = (
    f"{_USER_OR_NOBODY} == {json.dumps(identities.CONTROLLER_MANAGER)} && request.?name.orValue('') == ''"
)


def for_objects(policy: Policy) -> list[Json]:
    return _named(_for_objects(policy))


def for_other_versions(policy: Policy, version: str) -> list[Json]:
    return _named({"is-another-version": _in_another_version(version)} | _for_objects(policy))


def for_gate(policy: Policy, *, canary: str) -> str:
    """One webhook takes a Gate's objects, its Namespace and its canary, which is a GateResult with that label."""
    is_canary = _selected("object", (equal(names.CANARY_LABEL, canary),))
    gated = f"{_is_kind(NAMESPACE)} ? {_all(_common(policy).values())} : {_for_gates_objects(policy)}"
    return _if_at_home(policy, f"{_is_kind(RESULTS.group_kind)} ? {is_canary} : ({gated})")


def for_gate_in_other_versions(policy: Policy, version: str) -> str:
    return _if_at_home(policy, f"{_in_another_version(version)} && {_for_gates_objects(policy)}")


def length_for_gate(policy: Policy) -> int:
    """Of the Gate's longest condition."""
    return len(for_gate(policy, canary=_LONGEST_LABEL))


def for_namespaces(policy: Policy) -> list[Json]:
    changed = _any(_labels_changed(policy.scope.namespace_selector))
    return _named(_common(policy) | {"is-a-change": f"request.operation != 'UPDATE' || {changed}"})


def for_definitions(policy: Policy, kinds: Iterable[GroupKind]) -> list[Json]:
    """By kind and not by name, because discovery gives no plural for a CRD that serves no version."""
    defines = [
        f"oldObject.spec.group == {_quote(group)} && oldObject.spec.names.kind == {_quote(kind)}"
        for group, kind in kinds
    ]
    return _named(_common(policy) | {"defines-a-matched-kind": _any(defines)})


def for_gate_writes() -> list[Json]:
    """What needs no judging works while Holdfast is down: a re-apply, a label, and lifting `deletionProtection`."""
    changed = (
        "object.spec.exists(k, k != 'deletionProtection'"
        " && (!(k in oldObject.spec) || object.spec[k] != oldObject.spec[k]))"
        " || oldObject.spec.exists(k, k != 'deletionProtection' && !(k in object.spec))"
    )
    return _named({"changes-the-spec": f"request.operation == 'CREATE' || {changed}"})


def for_policy_deletes(*, protected: bool) -> list[Json]:
    """The API server reads the field itself, so a change to it takes effect at once, even while Holdfast is down."""
    is_protected = f"oldObject.?spec.deletionProtection.orValue(request.kind.kind == {_quote(GATES.kind)})"
    return _named(
        {
            "has-pre-delete-checks": "oldObject.?spec.preDeleteChecks.orValue([]).size() > 0",
            "deletion-protection": f"{is_protected} == {str(protected).lower()}",
            "is-not-exempt": f"{_USER_OR_NOBODY} != {_quote(identities.NAMESPACE_CONTROLLER)}",
            "is-not-namespace-teardown": f"!({_DELETES_AS_CONTROLLER_MANAGER})",
            "is-not-terminating": _NOT_TERMINATING,
        }
    )


def for_policy_definition() -> list[Json]:
    return _named({"is-named": f"{_NAME} == {_quote(str(POLICIES))}", "is-not-terminating": _NOT_TERMINATING})


def _if_at_home(gate: Policy, expression: str) -> str:
    """True in any other namespace, because a webhook is called only if all its Gates' conditions hold."""
    namespace = f"({_is_kind(NAMESPACE)} ? oldObject.metadata.name : request.namespace)"
    return f"{namespace} != {_quote(gate.ref.namespace)} || ({expression})"


def _for_gates_objects(gate: Policy) -> str:
    """An objectSelector would apply to all that the webhook takes, so it is written here instead."""
    conditions = list(_for_objects(gate).values())
    if selector := gate.scope.object_selector:
        conditions.append(_any([_selected(side, selector) for side in ("object", "oldObject")]))
    return _all(conditions)


def _in_another_version(version: str) -> str:
    return f"{_TO_MAIN_RESOURCE} && request.kind.version != {_quote(version)}"


def _for_objects(policy: Policy) -> dict[str, str]:
    scope = policy.scope
    changes = _labels_changed(scope.object_selector)
    if Phase.PRE_DEPLOY in policy.phases:
        content = [_CONTENT_CHANGED, *(_metadata_changed(*pointer[1:3]) for pointer in policy.revisions.included)]
        if any(may_be_custom(group) for group, _ in scope.kinds):
            # Both objects lack the fields that the client's version lacks, so they cannot show that it drops them.
            content.append(_WAS_CONVERTED)
        changes.append(f"{_TO_MAIN_RESOURCE} && ({_any(content)})")
    conditions = _common(policy) | {"is-a-change": f"request.operation != 'UPDATE' || {_any(changes)}"}
    if scope.names:
        conditions["is-named"] = f"{_NAME} in {_list(scope.names)}"
    own = [
        f"{_is_kind(kind)} && {_NAME} in {_list(own_names)}"
        for kind, own_names in identities.OWN_CLUSTER_OBJECTS.items()
        if kind in scope.kinds
    ]
    if own:
        conditions["is-not-part-of-holdfast"] = f"!({_any(own)})"
    return conditions


def _common(policy: Policy) -> dict[str, str]:
    built_in = f"{_USER} in {_list(identities.BUILT_IN_USERS)} || {_USER}.startsWith({_quote(identities.NODE_PREFIX)})"
    is_pod = f" || {_is_kind(POD)}" if POD in policy.scope.kinds else ""
    exempt = [
        f"{_USER} in {_list([identities.NAMESPACE_CONTROLLER, *identities.own_users(policy.system_namespace)])}",
        f"(request.operation != 'DELETE'{is_pod}) && ({built_in})",
        _DELETES_AS_CONTROLLER_MANAGER,
    ]
    return {
        "is-not-exempt": f"!(has({_USER}) && {_USER}.startsWith('system:') && ({_any(exempt)}))",
        "is-not-terminating": _NOT_TERMINATING,
    }


def _is_kind(kind: GroupKind) -> str:
    return f"request.kind.kind == {_quote(kind[1])} && request.kind.?group.orValue('') == {_quote(kind[0])}"


def _selected(side: str, selector: Selector) -> str:
    return f"{side} != null && {_all(_holds(side, term) for term in selector)}"


def _holds(side: str, term: Requirement) -> str:
    label = f"{side}.metadata.?labels[?{_quote(term.key)}]"
    found = f"{label}.hasValue()" + (f" && {label}.value() in {_list(term.values)}" if term.values else "")
    return found if term.operator in ("In", "Exists") else f"!({found})"


def _labels_changed(selector: Selector) -> list[str]:
    return [_metadata_changed("labels", key) for key in sorted({term.key for term in selector})]


def _metadata_changed(field: str, key: str | None = None) -> str:
    read = f"metadata.?{field}" + (f"[?{_quote(key)}]" if key and field in ("labels", "annotations") else "")
    return f"object.{read} != oldObject.{read}"


def _named(conditions: dict[str, str]) -> list[Json]:
    return [{"name": name, "expression": expression} for name, expression in conditions.items()]


def _any(expressions: list[str]) -> str:
    return " || ".join(expressions) or "false"


def _all(expressions: Iterable[str]) -> str:
    return " && ".join(f"({expression})" for expression in expressions)


def _list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_quote, sorted(texts)))}]"


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
