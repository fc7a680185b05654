"""What has happened to a gated object, which an admission review does not tell."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import orjson

from webhook.kube.account import READ_VERBS
from webhook.kube.client import Client
from webhook.kube.discovery import Discovery
from webhook.kube.errors import ApiError, HistoryGoneError, from_status
from webhook.kube.reader import explain, selector_query
from webhook.kube.resources import CRDS, Resource
from webhook.kube.selection import Selection
from webhook.meta.clock import Deadline
from webhook.meta.objects import Json, dig, may_be_custom

# A watch replays what it has at once, and then waits for more. This is the shortest wait that can be asked for.
_REPLAY_SECONDS = 1


class Targets(Protocol):
    def current(self, selection: Selection, deadline: Deadline) -> tuple[Json | None, str]:
        """The named object if it exists, and a resourceVersion for this moment. Raises ReadError."""

    def changes(self, selection: Selection, since: str, deadline: Deadline) -> Iterator[Json]:
        """Each state that a selected object has been stored in, or deleted in, since then. Raises ReadError."""

    def replicas_path(self, selection: Selection, deadline: Deadline) -> str:
        """The field that a custom kind's scale subresource sets, such as `.spec.size`, or "". Raises ReadError."""


class LiveTargets:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._discovery = Discovery(client)

    def current(self, selection: Selection, deadline: Deadline) -> tuple[Json | None, str]:
        # A list, because only a list says when it was read.
        with self._reading(selection, deadline) as resource:
            query = selector_query(selection) | ({} if selection.name else {"limit": 1})
            client = self._client.impersonating(selection.identity)
            page = next(client.pages(resource, selection.namespace, query, deadline.seconds_left))
        found = page["items"][0] if selection.name and page["items"] else None
        return found, dig(page, "metadata", "resourceVersion", default="")

    def changes(self, selection: Selection, since: str, deadline: Deadline) -> Iterator[Json]:
        replay = {"watch": "true", "resourceVersion": since, "timeoutSeconds": _REPLAY_SECONDS}
        with self._reading(selection, deadline) as resource:
            path, query = resource.path(selection.namespace), selector_query(selection) | replay
            with self._client.impersonating(selection.identity).stream(path, query, deadline.seconds_left) as lines:
                for event in map(orjson.loads, lines):
                    if event["type"] == "ERROR":
                        raise from_status(event["object"], event["object"].get("code", 500))
                    yield event["object"]

    def replicas_path(self, selection: Selection, deadline: Deadline) -> str:
        if not may_be_custom(selection.group):
            return ""
        with self._reading(selection, deadline) as resource:
            definition = resource.has_scale and self._client.get(CRDS, "", str(resource), deadline.seconds_left)
        for version in dig(definition, "spec", "versions", default=()):
            if version["name"] == resource.version:
                return str(dig(version, "subresources", "scale", "specReplicasPath", default=""))
        return ""

    @contextmanager
    def _reading(self, selection: Selection, deadline: Deadline) -> Iterator[Resource]:
        resource = None
        try:
            resource = self._discovery.find(selection.group, selection.kind, selection.version, deadline.seconds_left)
            yield resource
        except ApiError as error:
            if error.gone:
                raise HistoryGoneError(str(error)) from None
            raise explain(error, resource, selection, READ_VERBS) from None
