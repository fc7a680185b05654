"""One message for a client that retries, whichever replicas its tries reach."""

import threading
import time
from collections import OrderedDict

from webhook.api.reference import PolicyRef
from webhook.kube.bucket import Bucket
from webhook.meta.clock import Monotonic
from webhook.meta.digest import digest
from webhook.reporting.notifications.destinations import Destination
from webhook.reporting.notifications.notes import Notes
from webhook.reporting.notifications.notification import Notification

REPEAT_AFTER = 3600.0
_MAX_REMEMBERED = 20_000


class Repeats:
    def __init__(self, notes: Notes, monotonic: Monotonic = time.monotonic) -> None:
        self._notes = notes
        self._monotonic = monotonic
        self._seen: OrderedDict[str, float] = OrderedDict()
        self._claims: dict[PolicyRef | None, Bucket] = {}
        self._lock = threading.Lock()

    def is_new_here(self, key: str) -> bool:
        now = self._monotonic()
        with self._lock:
            while self._seen and next(iter(self._seen.values())) <= now - REPEAT_AFTER:
                self._seen.popitem(last=False)
            if key in self._seen:
                return False
            self._seen[key] = now
            if len(self._seen) > _MAX_REMEMBERED:
                self._seen.popitem(last=False)
            return True

    def is_new_everywhere(self, destination: Destination, notification: Notification) -> bool:
        """Asking takes a write, so it is rate-limited. Over the limit, a notification counts as new."""
        owner = notification.policy and notification.policy.owner
        with self._lock:
            self._claims = {ref: bucket for ref, bucket in self._claims.items() if not bucket.full}
            if not self._claims.setdefault(owner, Bucket(burst=100, interval=1, clock=self._monotonic)).take():
                return True
        key = digest(notification.repeat_key, destination.key)
        return self._notes.claim(key, f"{notification.reason} of policy {notification.policy}")
