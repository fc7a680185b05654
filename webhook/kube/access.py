"""Asking the API server what somebody else may do."""

from collections.abc import Sequence

from webhook.kube.client import TIMEOUT, Client
from webhook.kube.identity import account_username
from webhook.kube.resources import ACCESS_REVIEWS, Resource
from webhook.meta.objects import Json, dig


def may(
    client: Client,
    user: Json,
    verb: str,
    *,
    resource: Resource,
    namespace: str,
    name: str = "",
    timeout: float = TIMEOUT,
) -> bool:
    """`user` is a review's `userInfo`. All of it counts, because a token's scopes are in `extra`. Raises ApiError."""
    access = {"verb": verb, "group": resource.group, "resource": resource.plural, "namespace": namespace, "name": name}
    spec = {"user": user["username"], "resourceAttributes": access}
    spec |= {field: user[field] for field in ("groups", "uid", "extra") if field in user}
    return bool(dig(client.create(ACCESS_REVIEWS, {"spec": spec}, timeout=timeout), "status", "allowed"))


def account_info(namespace: str, name: str) -> Json:
    """A ServiceAccount as a `userInfo`, with the groups that the API server gives it."""
    groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
    return {"username": account_username(namespace, name), "groups": groups}


def rule_text(resource: Resource, verbs: Sequence[str], *, name: str = "") -> str:
    """An RBAC rule to paste into a Role."""
    named = name and f'resourceNames: ["{name}"], '
    return f'{{apiGroups: ["{resource.group}"], resources: ["{resource.plural}"], {named}verbs: [{", ".join(verbs)}]}}'
