"""The objects that policies match, a page at a time, so that a scan's memory does not grow with their size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from webhook.kube.errors import ApiError, ReadError
from webhook.kube.listing import objects_in
from webhook.kube.reader import Connection, selector_query
from webhook.kube.resources import Resource
from webhook.kube.selection import Selection
from webhook.meta.objects import NAMESPACE, Json, dig
from webhook.policy.compiled import Policy

PAGE_SIZE = 500
_SECONDS_FOR_A_PAGE = 60.0


@dataclass(frozen=True, slots=True)
class Page:
    objects: Sequence[Json]
    remaining: int | None
    """How many come after these, if the API server tells."""


class Lister(Protocol):
    """Each method raises ReadError."""

    def find(self, selection: Selection) -> Resource: ...

    def pages(self, resource: Resource, selection: Selection) -> Iterator[Page]: ...


class LiveLister:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def find(self, selection: Selection) -> Resource:
        try:
            return self._connection.discovery.find(selection.group, selection.kind, selection.version)
        except ApiError as error:
            raise ReadError(str(error)) from None

    def pages(self, resource: Resource, selection: Selection) -> Iterator[Page]:
        """Judging can take longer than the API server keeps a list's snapshot. The rest then comes from a newer one."""
        if selection.name:  # whoever may only get a Namespace can still scan it
            obj = self._get(resource, selection)
            yield Page([obj] if obj else [], 0)
            return
        cursor = ""
        while True:
            page = self._page(resource, selection, cursor)
            cursor = dig(page, "metadata", "continue")
            yield Page(objects_in(page, resource), dig(page, "metadata", "remainingItemCount") if cursor else 0)
            if not cursor:
                return

    def _get(self, resource: Resource, selection: Selection) -> Json | None:
        try:
            return self._connection.client.get(resource, selection.namespace, selection.name)
        except ApiError as error:
            raise _explained(error, "get") from None

    def _page(self, resource: Resource, selection: Selection, cursor: str) -> Json:
        query = {**selector_query(selection), "limit": PAGE_SIZE, "continue": cursor}
        try:
            path = resource.path(selection.namespace)
            return self._connection.client.request("GET", path, query=query, timeout=_SECONDS_FOR_A_PAGE)
        except ApiError as error:
            # https://kubernetes.io/docs/reference/using-api/api-concepts/#retrieving-large-results-sets-in-chunks
            if error.gone and (newer := dig(error.status, "metadata", "continue")):
                return {"metadata": {"continue": newer}}
            raise _explained(error, "list") from None


def selections_for(resource: Resource, policies: Sequence[Policy], namespace: str) -> list[Selection]:
    """The fewest lists that hold all that these policies match of one kind, with no object in two of them."""
    selectors = {policy.scope.object_selector for policy in policies}
    labels = selectors.pop() if len(selectors) == 1 else ()
    group, kind, version = resource.group, resource.kind, resource.version
    if namespace and resource.group_kind == NAMESPACE:
        return [Selection(group, kind, version, name=namespace)]
    if namespace:
        places = [namespace]
    elif resource.namespaced and all(policy.scope.namespaces for policy in policies):
        places = sorted({name for policy in policies for name in policy.scope.namespaces})
    else:
        places = [""]
    return [Selection(group, kind, version, place, labels=labels) for place in places]


def _explained(error: ApiError, verb: str) -> ReadError:
    return ReadError(f"you may not {verb} them" if error.not_permitted else str(error))
