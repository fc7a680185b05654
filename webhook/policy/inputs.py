"""What a policy's expressions are given of a request. What takes a read is read only if one of them uses it."""

import re
from collections.abc import Collection
from typing import Any

from webhook.checks.context import Context
from webhook.kube.errors import Busy, ReadError
from webhook.kube.selection import Selection
from webhook.languages.cel import DEADLINE, FieldPath
from webhook.languages.errors import BusyError, UnreadError
from webhook.meta.objects import NAMESPACE, Json, api_version_of, dig, kind_of, name_of, namespace_of
from webhook.policy.request import Request


def inputs_of(request: Request, reads: Collection[FieldPath], context: Context) -> dict[str, Any]:
    """One that cannot be read is an UnreadError, which fails just the expressions that use it."""
    return {
        "target": request.target,
        "oldTarget": request.old_target,
        "request": _admission_request(request, reads, context),
        "now": context.now,
        DEADLINE: context.deadline,
        **namespace_input(namespace_of(request.target), reads, context),
    }


def namespace_input(name: str, reads: Collection[FieldPath], context: Context) -> dict[str, Any]:
    """`namespaceObject`, if it is among `reads`."""
    if not any(path[0] == "namespaceObject" for path in reads):
        return {}
    try:
        found = context.select(Selection(*NAMESPACE, name=name)) if name else [None]
    except ReadError as error:
        return {"namespaceObject": _unread("namespaceObject", error)}
    return {"namespaceObject": found[0] if found else UnreadError(f"there is no Namespace {name} for namespaceObject")}


def _admission_request(request: Request, reads: Collection[FieldPath], context: Context) -> Json | UnreadError:
    """Names come from the target, so that in a cascade or a collection delete they are those of the object itself."""
    target = request.target
    (group, kind), version = kind_of(target), api_version_of(target)
    about: Json = {
        "operation": request.operation,
        "userInfo": request.user_info,
        "name": name_of(target),
        # The API server takes a Namespace to be in itself.
        "namespace": name_of(target) if (group, kind) == NAMESPACE else namespace_of(target),
        "kind": {"group": group, "version": version, "kind": kind},
        "subResource": request.subresource,
        "dryRun": request.dry_run and not request.preview,
    }
    if any(path[:2] in (("request",), ("request", "resource")) for path in reads):
        try:
            plural = request.resource or _plural(group, kind, context)
        except ReadError as error:
            return _unread("request.resource", error)
        about["resource"] = {"group": group, "version": version, "resource": plural}
    return about


def _plural(group: str, kind: str, context: Context) -> str:
    """For an object that came in no review of its own. Built-in kinds follow English. Raises ReadError."""
    if declared := dig(context.definition(Selection(group, kind)), "spec", "names", "plural"):
        return str(declared)
    name = kind.lower()
    if name == "endpoints":
        return name
    return re.sub(r"(?<![aeiou])y$", "ie", name) + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s")


def _unread(name: str, error: ReadError) -> UnreadError:
    return (BusyError if isinstance(error, Busy) else UnreadError)(f"cannot read {name}: {error}")
