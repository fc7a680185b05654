"""What `check` and `scan` read of a cluster's policies, as the user. Each function raises ApiError and ReadError."""

from collections.abc import Iterable

from webhook.api import names
from webhook.kube.client import Client
from webhook.kube.errors import ApiError, ReadError
from webhook.kube.resources import GATES, POLICIES, TEMPLATES, WAIVERS, Resource
from webhook.meta.objects import Json, dig, find_condition


def templates_and_waivers(client: Client) -> list[Json]:
    """For policies that are given in files. A team may read no waivers, and can still try its own Gate."""
    return _list(client, TEMPLATES, optional=True) + _list(client, WAIVERS, optional=True)


def everything_in_force(client: Client, namespaces: Iterable[str]) -> list[Json]:
    """Gates and templates are optional, so that a role without the right to list them still works."""
    found = _list(client, WAIVERS) + _list(client, POLICIES) + _list(client, TEMPLATES, optional=True)
    gates = (gate for namespace in sorted(namespaces) for gate in _list(client, GATES, namespace, optional=True))
    return found + [gate for gate in gates if dig(find_condition(gate, "Ready"), "reason") != names.TEAMS_DISABLED]


def _list(client: Client, resource: Resource, namespace: str = "", *, optional: bool = False) -> list[Json]:
    try:
        return client.list(resource, namespace)
    except ApiError as error:
        if error.not_found or (optional and error.forbidden):
            return []
        if error.not_permitted:
            raise ReadError(f"you may not read {resource}. Ask an admin for the right to list them") from None
        raise
