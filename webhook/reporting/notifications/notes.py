"""Small facts that Holdfast's processes leave for each other, as Events in its own namespace.

No tenant can write there, and the API server removes them after its `--event-ttl`, which is an hour by default.
"""

import logging
from dataclasses import dataclass
from datetime import datetime

from webhook.api import names
from webhook.kube.client import Client
from webhook.kube.errors import ApiError
from webhook.kube.resources import EVENTS
from webhook.meta.clock import Clock
from webhook.meta.digest import digest
from webhook.meta.objects import Json, dig
from webhook.meta.text import shorten
from webhook.meta.times import format_time
from webhook.reporting.event import MAX_MESSAGE_LENGTH

log = logging.getLogger(__name__)

_USER_ANNOTATION = f"{names.GROUP}/user"
_TIMEOUT = 2.0


@dataclass(frozen=True, slots=True)
class Author:
    user: str
    time: datetime


class Notes:
    def __init__(self, client: Client, system_namespace: str, clock: Clock) -> None:
        self._client = client
        self._namespace = system_namespace
        self._clock = clock

    def claim(self, key: str, text: str) -> bool:
        """Whether this replica is the first with that key. True on an error: a repeat is better than a loss."""
        try:
            self._client.create(EVENTS, self._event(f"sent.{key}", "Notified", text), timeout=_TIMEOUT)
        except ApiError as error:
            return not error.conflict
        return True

    def note_author(self, uid: str, write: str, *, user: str, text: str) -> None:
        """`write` tells one write of the object from another. A later try replaces an earlier one's author."""
        event = self._event(_author_note(uid, write), "Requested", text)
        event["metadata"]["annotations"] = {_USER_ANNOTATION: user}
        try:
            self._client.apply(EVENTS, event, timeout=_TIMEOUT)
        except ApiError as error:
            log.warning("cannot note who sent a request, so the record will not name them: %s", error)

    def author(self, uid: str, write: str) -> Author | None:
        """Raises ApiError."""
        event = self._client.get(EVENTS, self._namespace, _author_note(uid, write), _TIMEOUT)
        user, time = dig(event, "metadata", "annotations", _USER_ANNOTATION), dig(event, "lastTimestamp")
        return Author(user, datetime.fromisoformat(time)) if user and time else None

    def _event(self, name: str, reason: str, text: str) -> Json:
        time = format_time(self._clock())
        return {
            "apiVersion": EVENTS.api_version,
            "kind": EVENTS.kind,
            "metadata": {"name": name, "namespace": self._namespace},
            "involvedObject": {"kind": "Service", "namespace": self._namespace, "name": names.WEBHOOK},
            "type": "Normal",
            "reason": reason,
            "message": shorten(text, MAX_MESSAGE_LENGTH),
            "firstTimestamp": time,
            "lastTimestamp": time,
            "source": {"component": names.WEBHOOK},
        }


def _author_note(uid: str, write: str) -> str:
    return f"author.{digest(uid, write)}"
