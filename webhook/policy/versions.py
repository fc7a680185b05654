"""API versions: which of them can change, and what a client's choice of one can hide."""

import re
from collections.abc import Sequence
from dataclasses import replace

from webhook.checks.context import Context
from webhook.kube.errors import Busy, KindNotServed, ReadError
from webhook.kube.selection import Selection
from webhook.meta.objects import Json, dig, find_condition, is_terminating, may_be_custom, uid_of
from webhook.policy.request import Request, reference


def is_permanent(group: str, version: str) -> bool:
    """Kubernetes never removes a GA version of its own APIs.

    https://kubernetes.io/docs/reference/using-api/deprecation-policy/
    """
    return not may_be_custom(group) and re.fullmatch(r"v[0-9]+", version) is not None


def select_stored(selection: Selection, context: Context) -> Sequence[Json]:
    """A kind that does not exist has no objects. One whose CRD serves no version may well have. Raises ReadError."""
    try:
        return context.select(selection)
    except KindNotServed:
        crd = context.definition(Selection(selection.group, selection.kind))
        if crd is None or is_terminating(crd) or dig(find_condition(crd, "Established"), "status") == "False":
            return ()
    # Discovery lags behind a CRD that has just been created or changed.
    if any(dig(version, "served") for version in dig(crd, "spec", "versions", default=())):
        raise Busy(f"the API server does not serve {selection.kind} yet")
    raise ReadError(f"no version of {selection.kind} is served, so its objects cannot be read. Serve one again")


def with_stored_object(request: Request, context: Context) -> Request:
    """Reads the stored object again if the review's copy of it may lack fields. Raises ReadError.

    The API server loads a custom resource in the client's version, which prunes the fields that this version lacks,
    and only then converts it for the webhook. Built-in kinds are converted without loss.
    """
    if (reviewed := request.stored) is None or not request.sent_version:
        return request
    about = reference(reviewed)
    if request.sent_version == about.version or not may_be_custom(about.group):
        return request
    selection = Selection(about.group, about.kind, about.version, namespace=about.namespace, name=about.name)
    try:
        found = context.select(selection)
    except Busy:
        raise
    except ReadError as error:
        if _have_one_schema(selection, request.sent_version, context):
            return request
        raise ReadError(f"version {request.sent_version} may hide fields of {about}, and {error}") from None
    # If it has gone or been replaced, the API server will not store this request.
    stored = next((obj for obj in found if uid_of(obj) == about.uid), reviewed)
    return replace(request, target=stored) if request.operation == "DELETE" else replace(request, old_target=stored)


def _have_one_schema(selection: Selection, other_version: str, context: Context) -> bool:
    definition = context.definition(Selection(selection.group, selection.kind))
    schemas = {version["name"]: version.get("schema") for version in dig(definition, "spec", "versions", default=())}
    return bool(schemas.get(selection.version) == schemas.get(other_version))
