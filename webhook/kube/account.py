"""What a Gate's account may do, and what to grant it if it may not."""

from collections.abc import Sequence

from webhook.api.names import GATE_ACCOUNT
from webhook.kube.access import rule_text
from webhook.kube.client import TIMEOUT, Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import OWN_ACCESS_REVIEWS, SERVICE_ACCOUNTS, Resource
from webhook.meta.objects import dig

READ_VERBS = ("get", "list", "watch")


def account_may(client: Client, verb: str, resource: Resource, namespace: str, *, timeout: float = TIMEOUT) -> bool:
    """Whether the client's own user may, or the one that it impersonates. Raises ApiError."""
    plural, _, subresource = resource.plural.partition("/")
    access = {"group": resource.group, "resource": plural, "subresource": subresource, "namespace": namespace}
    review = {"spec": {"resourceAttributes": access | {"verb": verb}}}
    return bool(dig(client.create(OWN_ACCESS_REVIEWS, review, timeout=timeout), "status", "allowed"))


def account_may_not(resource: Resource, namespace: str, verbs: Sequence[str], error: ApiError | None = None) -> str:
    """`error` is the refusal, if there was one. It may have been Holdfast that was refused."""
    account = f"ServiceAccount {namespace}/{GATE_ACCOUNT}"
    if error and error.impersonation_refused:
        rule = rule_text(SERVICE_ACCOUNTS, ["impersonate"], name=GATE_ACCOUNT)
        return f"Holdfast may not act as {account}. Ask an admin to set teams.enabled, or to grant it the rule {rule}"
    action = "read" if verbs[0] in READ_VERBS else verbs[0]
    return (
        f"{account} may not {action} {resource} in namespace {namespace}. "
        f"Grant the rule {rule_text(resource, verbs)} in a Role there, bound to that ServiceAccount"
    )
