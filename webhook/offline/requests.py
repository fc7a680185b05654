"""What `check` and `test` share: the request that the API server would send, and what judging it takes."""

from collections.abc import Sequence

from webhook.admission.protection import PolicyDeletion, decide_deletion
from webhook.api import names
from webhook.api.reference import PolicyRef
from webhook.checks.context import Context
from webhook.kube.selection import Selection
from webhook.meta.objects import NAMESPACE, Json, describe, kind_of, namespace_of
from webhook.offline.files import InputError, is_policy
from webhook.policy.compiled import Policy
from webhook.policy.request import Request, reference

DEFAULT_USER = "user"
SECONDS_TO_DECIDE = 25.0

_KEPT_BY_THE_SERVER = ("uid", "creationTimestamp", "deletionTimestamp", "generation")


def user_info(user: str, groups: Sequence[str] = ()) -> Json:
    implied = []
    if user.startswith("system:serviceaccount:"):
        implied = ["system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"]
    return {"username": user, "groups": list(dict.fromkeys([*groups, *implied, "system:authenticated"]))}


def replacing(old: Json, new: Json) -> Json:
    """`new` as an update of `old`: with what a client cannot change, unless it is written out."""
    kept = {field: old["metadata"][field] for field in _KEPT_BY_THE_SERVER if field in old["metadata"]}
    status = {"status": old["status"]} if "status" in old else {}
    return status | new | {"metadata": kept | new["metadata"]}


def require_version(obj: Json, policies: Sequence[Policy]) -> None:
    """Only an API server can convert an object to the version that a policy asks for."""
    for policy in policies:
        wanted = policy.scope.version(kind_of(obj))
        if wanted not in ("", reference(obj).version) and policy.scope.may_cover(obj):
            raise InputError(
                f"cannot judge {describe(obj)} as {obj['apiVersion']}: policy {policy.ref} judges version {wanted}. "
                "Write it in that version"
            )


def decide_policy_deletion(request: Request, policies: Sequence[Policy], context: Context) -> PolicyDeletion | None:
    """The answer, if the request deletes a policy that has `deletionProtection`."""
    if request.operation != "DELETE" or not is_policy(request.target):
        return None

    # What counts is the stored policy. The manifest of a delete need hold no more than a name.
    stored = (policy for policy in policies if policy.ref == PolicyRef.of(request.target))
    policy = next(stored, None) or Policy(request.target)
    return decide_deletion(policy, context) if policy.spec.deletion_protection else None


def require_namespace(obj: Json, policies: Sequence[Policy], context: Context) -> None:
    """Refuses a missing Namespace if a policy selects by its labels, since the object would silently not match."""
    if not (namespace := namespace_of(obj)):
        return
    for policy in policies:
        by_label = any(term.key != names.NAMESPACE_NAME_LABEL for term in policy.scope.namespace_selector)
        matters = by_label and policy.scope.may_cover(obj)
        if matters and not context.select(Selection(*NAMESPACE, name=namespace)):
            raise InputError(
                f"cannot tell whether policy {policy.ref} matches {describe(obj)}: it has a namespaceSelector, "
                f"and there is no Namespace {namespace} to read labels from"
            )
